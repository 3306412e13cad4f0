package jinja

import (
	"fmt"
	"strings"
)

// chatTemplate does what published templates do. It also collects its output in a variable, and looks back over
// the conversation from each message, which are the costliest of their habits.
const chatTemplate = `{%- macro text_of(content) -%}
    {%- if content is string -%}
        {{ content | trim }}
    {%- elif content is not none -%}
        {{ content | selectattr('type', 'eq', 'text') | map(attribute='text') | join('\n') }}
    {%- endif -%}
{%- endmacro -%}
{% set ns = namespace(out=bos_token, seen=[]) %}
{% if tools %}
    {% set ns.out = ns.out + '<|tools|>' + tools | map(attribute='function') | list | tojson(indent=2) + '\n' %}
{% endif %}
{% for message in messages %}
    {% if message.role not in ['system', 'user', 'assistant', 'tool'] %}
        {{ raise_exception('Unknown role: %r' % message.role) }}
    {% endif %}
    {% set count = namespace(turns=0) %}
    {% for earlier in ns.seen if earlier == message.role %}
        {% set count.turns = loop.index %}
    {% endfor %}
    {% set ns.seen = ns.seen + [message.role] %}
    {% set turn %}
<|turn|>{{ '{}#{}'.format(message.role | title, count.turns) }}
        {% if enable_thinking is true and message.reasoning_content %}
<think>{{ message.reasoning_content }}</think>
        {% endif %}
{{ text_of(message.content).split('</think>')[-1].replace('\r\n', '\n') }}
        {%- for call in message.tool_calls | default([]) %}
<|call|>{{ call.function.name }}{{ call.function.arguments | tojson }}
        {%- endfor %}
    {% endset %}
    {% set ns.out = ns.out + turn + eos_token %}
{% endfor %}
{{ ns.out }}
{%- if add_generation_prompt %}<|turn|>{{ strftime_now('%d %b %Y') }}{% endif %}
`

const chatTools = `[
	{"type": "function", "function": {"name": "get_weather",
		"description": "Gives the <weather> & \"wind\".\nBe exact.",
		"parameters": {"type": "object", "required": ["city"], "properties": {
			"city": {"type": "string", "description": "Such as Zürich"},
			"unit": {"type": "string", "description": "The scale", "enum": ["c", "f"], "default": "c"},
			"days": {"type": "integer", "description": "How many", "minimum": 1, "maximum": 18446744073709551615}}}}},
	{"type": "function", "function": {"name": "plot", "description": "Draws points.",
		"parameters": {"type": "object", "required": [], "properties": {
			"points": {"type": "array", "description": "Pairs", "items": {"type": "object", "required": ["x"],
				"properties": {"x": {"type": "number", "description": "Across", "default": 1.0}}}},
			"Style": {"type": "object", "description": "Looks", "properties": {"bold": {"type": "boolean"}}},
			"tags": {"type": "array", "description": "Labels", "items": {"type": "string"}, "nullable": true}}}}}
]`

const oddTools = `[
	{"type": "function", "function": {"name": "now", "description": "", "parameters": {"properties": {}}}},
	{"type": "function", "function": {"name": "pick", "description": "Picks.", "parameters": {"properties": {
		"a": {"type": ["string", "null"], "description": "Either"},
		"b": {"oneOf": [{"type": "string"}, {"type": "number", "default": 1e-7}], "description": "One of"},
		"items": {"type": "array"}}}}}
]`

// chatRequests returns JSON objects of variables: each of some conversations under each of some settings.
func chatRequests() []string {
	const (
		system = `{"role": "system", "content": "Be brief. /no_think\n"}`
		user   = `{"role": "user", "content": "  What's \"é😀\" <b> & \\n?\r\n\r\nSay.\n"}`
		reply  = `{"role": "assistant", "content": " A letter.\n"}`
		inline = `{"role": "assistant", "content": "<think>\nHm.\n</think>\n\nA letter."}`
		reason = `{"role": "assistant", "thinking": "\nHm.\n", "content": "Yes.", "reasoning_content": "\nHm.\n"}`
		parts  = `{"role": "user", "content": [{"type": "text", "text": " One "}, {"type": "text", "text": "Two"}]}`
		image  = `{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is it?"}]}`
		result = `{"role": "tool", "tool_call_id": "call00001", "name": "get_weather", "content": "{\"c\": 21.0}"}`
		second = `{"role": "tool", "tool_call_id": "call00002", "name": "plot", "content": "drawn"}`
		object = `{"role": "tool", "tool_call_id": "call00001", "name": "get_weather", "content": {"z": 1, "a": null}}`

		weather = `{"id": "call00001", "type": "function",
			"function": {"name": "get_weather", "arguments": {"unit": "c", "city": "Zürich <'1'>", "days": 2}}}`
		plot = `{"id": "call00002", "type": "function", "function": {"name": "plot",
			"arguments": {"points": [{"x": 1.0}, {"x": 1e-5}], "Style": {"bold": true}, "tags": null}}}`
		encoded = `{"id": "call00001", "type": "function",
			"function": {"name": "get_weather", "arguments": "{\"city\": \"Oslo\"}"}}`
	)
	calling := func(members string, calls ...string) string {
		return `{"role": "assistant", ` + members + `"tool_calls": [` + strings.Join(calls, ",") + `]}`
	}
	inParts := func(role string) string { return strings.Replace(parts, "user", role, 1) }
	conversations := [][]string{
		{},
		{user},
		{system, user},
		{system, user, reply, user, reply},
		{user, inline, user, inline},
		{system, user, reason, user, reason},
		{parts},
		{inParts("system"), image, inParts("assistant"), parts},
		{system, user, calling(`"content": "", `, weather), result},
		{user, calling(``, weather), result, reply, user},
		{user, calling(`"content": null, `, weather), object},
		{user, calling(`"content": "", `, encoded), result, reply},
		{user, calling(`"content": "Wait.", "reasoning_content": "Both.", `, weather, plot), result, second, reply},
		{user, user, system},
		{reply, user},
		{user, `{"role": "narrator", "content": "Later."}`},
	}
	settings := []string{
		`"tools": null, "documents": null, "add_generation_prompt": true`,
		`"tools": null, "add_generation_prompt": false, "enable_thinking": false, "thinking": false`,
		`"tools": ` + chatTools + `, "documents": null, "add_generation_prompt": true, "enable_thinking": true`,
		`"tools": ` + oddTools + `, "add_generation_prompt": true, "reasoning_effort": "high", "thinking": true`,
		`"tools": [], "documents": [{"title": "Sky", "text": "It is blue."}], "add_generation_prompt": true,
			"builtin_tools": ["code_interpreter"], "date_string": "1 May 2024", "add_vision_id": true,
			"functions": "[]", "datetime": "1 May 2024"`,
	}
	var requests []string
	for _, messages := range conversations {
		for _, setting := range settings {
			const form = `{"bos_token": "<s>", "eos_token": "</s>", "messages": [%s], %s}`
			requests = append(requests, fmt.Sprintf(form, strings.Join(messages, ","), setting))
		}
	}
	return requests
}
