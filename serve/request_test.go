package serve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff/serve"
)

// Each of these schemas has one instance, so every model gives the same answer.
const (
	sevenSchema = `{"type":"object","properties":{"x":{"const":7}},"required":["x"],"additionalProperties":false}`
	functionF   = `"name":"f","description":"Does it.","parameters":` + sevenSchema
	chatTools   = `"tools":[{"type":"function","function":{` + functionF + `}},` +
		`{"type":"function","function":{"name":"g"}}]`
	flatTools = `"tools":[{"type":"function",` + functionF + `},{"type":"function","name":"g"}]`
	oddTool   = `"tool_choice":"required","parallel_tool_calls":false,"logit_bias":{"125":100},` +
		`"tools":[{"type":"function","function":{"name":"f","parameters":`
	helloInput = `"input":"hello","temperature":0`
)

// generationCases are for the model that says "Hi!".
var generationCases = []routeCase{
	{chat, `{` + hello + `,"n":2}`, 200, `"index":1,"logprobs":null,"message":{"content":"Hi!"`},
	{chat, `{` + hello + `,"n":3}`, 200, `"completion_tokens":12,"prompt_tokens":21,`},
	{chat, `{` + hello + `,"n":0}`, 400, "n: want 1 to 128, got 0"},
	{chat, `{` + hello + `,"n":129}`, 400, "n: want 1 to 128"},
	{chat, `{` + hello + `,"logit_bias":{"88":100},"max_tokens":3}`, 200, `"content":"XXX"`},
	{chat, `{` + hello + `,"logit_bias":{"88":101}}`, 400, "logit_bias.88: want -100 to 100"},
	{chat, `{` + hello + `,"logit_bias":{"-1":1}}`, 400, "logit_bias: want token ids as keys"},
	{chat, `{` + hello + `,"logit_bias":{"9999":1}}`, 400, "9999"},
	{chat, `{` + hello + `,"presence_penalty":3}`, 400, "presence_penalty: want -2 to 2"},
	{chat, `{` + hello + `,"logprobs":true}`, 200, `"bytes":[33],"top_logprobs":[]}],"refusal":null}`},
	{chat, `{` + hello + `,"top_logprobs":2}`, 400, "top_logprobs needs logprobs"},
	{chat, `{` + hello + `,"logprobs":true,"top_logprobs":21}`, 400, "top_logprobs: want 0 to 20"},
	{chat, `{` + hello + `,"reasoning_effort":"none"}`, 200, `"content":"Hi!"`},
	{chat, `{` + hello + `,"reasoning_effort":"high"}`, 400, "reasoning_effort: want none or medium"},
	{chat, `{"messages":[{"role":"user","content":"` + strings.Repeat("a", 2048) + `"}]}`, 400,
		`"code":"context_length_exceeded"`},

	{chat, `{` + hello + `,"response_format":{"json_schema":{"name":"n","schema":{"const":7}},"type":"json_schema"}}`,
		200, `"content":"7"`},
	{chat, `{` + hello + `,"response_format":{"type":"json_object"},"max_tokens":1}`, 200, `"content":"{"`},
	{chat, `{` + hello + `,"response_format":{"type":"json_object"},"max_tokens":1}`, 200,
		fmt.Sprintf(`"prompt_tokens":%d,`, 21+len("\n\nAnswer with a JSON object."))},
	{chat, `{` + hello + `,"response_format":{"type":"json_schema"}}`, 400, "needs a schema"},
	{chat, `{` + hello + `,"response_format":{"type":"xml"}}`, 400, `response_format.type: \"xml\" is not supported`},
	{chat, `{` + hello + `,"guided_json":{"type":"word"}}`, 400, "guided_json: the schema"},
	{chat, `{` + hello + `,"guided_json":"{\"const\":7}"}`, 200, `"content":"7"`},
	{chat, `{` + hello + `,"guided_regex":"a{3}"}`, 200, `"content":"aaa"`},
	{chat, `{` + hello + `,"guided_regex":"("}`, 400, "guided_regex: the pattern"},
	{chat, `{` + hello + `,"guided_choice":["no","Ho"]}`, 200, `"content":"Ho"`},
	{chat, `{` + hello + `,"guided_choice":[1]}`, 400, "guided_choice[0]: want a string"},
	{chat, `{` + hello + `,"structured_outputs":{"choice":["猫"],"json_object":false}}`, 200, `"content":"猫"`},
	{chat, `{` + hello + `,"structured_outputs":{"grammar":"g"}}`, 400, "structured_outputs.grammar is not supported"},
	{chat, `{` + hello + `,"structured_outputs":{"regex":"a"},"guided_regex":"a"}`, 400, "both constrain the answer"},
	{chat, `{` + hello + `,"guided_regex":"a","stop":"b"}`, 400, "stop is not supported with guided_regex"},

	{chat, `{` + hello + `,` + oddTool + `{"if":{},"required":["x"],"properties":{"x":{"const":7}}}}}]}`, 200,
		`\"x\":`},
	{chat, `{` + hello + `,` + oddTool + `{"properties":{"x":{"type":"str"}}}}}]}`, 200, `"arguments":"{}"`},
	{chat, `{` + hello + `,` + oddTool + `{"if":{}},"strict":true}}]}`, 400, `the keyword \"if\" cannot be enforced`},
	{chat, `{` + hello + `,` + chatTools + `}`, 200, `"content":"Hi!"`},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":"none"}`, 200, `"content":"Hi!"`},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":"required","parallel_tool_calls":false}`, 200,
		`"finish_reason":"tool_calls","index":0,"logprobs":null,"message":{"content":null,`},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":{"type":"function","function":{"name":"g"}}}`, 200,
		`"name":"g"},"id":"`},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":{"type":"allowed_tools","allowed_tools":` +
		`{"mode":"required","tools":[{"type":"function","function":{"name":"g"}}]}}}`, 200, `"name":"g"},"id":"`},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":{"type":"allowed_tools","allowed_tools":` +
		`{"mode":"required","tools":[]}}}`, 400, "allows no tool"},
	{chat, `{` + hello + `,` + chatTools + `,"tool_choice":{"type":"function","function":{"name":"h"}}}`, 400,
		"not among the tools"},
	{chat, `{` + hello + `,` + chatTools + `,"guided_choice":["Ho"]}`, 200, `"content":"Ho"`},
	{chat, `{` + hello + `,"tool_choice":"required"}`, 400, "there are no tools"},
	{chat, `{` + hello + `,"tool_choice":"any"}`, 400, "tool_choice: want none or auto or required"},
	{chat, `{` + hello + `,"tools":[{"type":"custom"}]}`, 400, `tools[0].type: \"custom\" is not supported`},
	{chat, `{` + hello + `,"tools":[{"type":"function"}]}`, 400, "tools[0]: the function needs a name"},
	{chat, `{"messages":[{"role":"user","tool_call_id":"1"}]}`, 400, "only a tool's message"},
	{chat, `{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":"{"}}]}]}`, 400,
		"not a JSON object"},
	// As Open WebUI goes on after a call.
	{chat, `{"stream":true,"stream_options":{"include_usage":true},` + chatTools + `,"messages":[` +
		`{"role":"user","content":"a"},{"role":"assistant","content":null,"reasoning_content":"","tool_calls":` +
		`[{"index":0,"id":"1","type":"function","function":{"name":"g","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"1","content":"b"}]}`, 200, `"finish_reason":"stop"`},

	{complete, `{"prompt":["H",":"],"n":2,"best_of":2,"stop":"<turn>"}`, 200,
		`"index":1,"logprobs":null,"text":"i!"},` +
			`{"finish_reason":"stop","index":2,"logprobs":null,"text":"Hi!"}`},
	{complete, `{"prompt":"éH","logprobs":0,"stop":"<turn>"}`, 200, `"tokens":["i","!"],"top_logprobs":[{"i":`},
	{complete, `{"prompt":"éH","logprobs":2,"max_tokens":2}`, 200, `"text_offset":[2,3]`},
	{complete, `{"prompt":"éH","logprobs":2,"stream":true}`, 200, `"text_offset":[3]`},
	{complete, `{"prompt":"a","logprobs":0,"logit_bias":{"195":100},"max_tokens":1}`, 200, `["bytes:\\xc3"]`},
	{complete, `{"prompt":"a","guided_regex":"b{2}"}`, 200, `"text":"bb"`},
	{complete, `{"prompt":"a","best_of":2}`, 400, "best_of is not supported"},
	{complete, `{"prompt":[]}`, 400, "at least one text"},
	{complete, `{"prompt":["a","b"],"n":65}`, 413, "limit of 128 choices"},
	{complete, `{"stream":true,"prompt":["a","` + strings.Repeat("a", 2048) + `"]}`, 400,
		`"code":"context_length_exceeded","message":"prompt[1]: `},

	{respond, `{` + helloInput + `}`, 200,
		`"content":[{"annotations":[],"logprobs":[],"text":"Hi!","type":"output_text"}]`},
	{respond, `{` + helloInput + `}`, 200, `"cached_tokens":16},"output_tokens":4,`},
	{respond, `{` + helloInput + `,"max_output_tokens":1}`, 200, `"incomplete_details":{"reason":"max_output_tokens"}`},
	{respond, `{` + helloInput + `,"max_output_tokens":0}`, 400, "max_output_tokens: want at least 1"},
	{respond, `{` + helloInput + `,"include":["message.output_text.logprobs"]}`, 200, `"bytes":[33]`},
	{respond, `{` + helloInput + `,"metadata":{"k":"v"},"store":true}`, 200, `"metadata":{"k":"v"}`},
	{respond, `{` + helloInput + `,"text":{"format":{"type":"json_schema","name":"n","schema":{"const":7}}}}`, 200,
		`"text":"7"`},
	{respond, `{` + helloInput + `,` + flatTools + `,"tool_choice":{"type":"function","name":"g"}}`, 200,
		`"name":"g","status":"completed","type":"function_call"`},
	{respond, `{` + helloInput + `,` + flatTools + `,"stream":true,"tool_choice":` +
		`{"type":"allowed_tools","mode":"required","tools":[{"type":"function","name":"f"}]}}`, 200,
		`"name":"f","status":"completed","type":"function_call"`},
	{respond, `{"instructions":"a","input":[{"role":"user","content":[{"type":"input_text","text":"b"}]},` +
		`{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"c"}]},` +
		`{"type":"function_call","call_id":"1","name":"g","arguments":"{}"},` +
		`{"type":"function_call_output","call_id":"1","output":"d"}]}`, 200, `"text":"Hi!"`},
	{respond, `{` + helloInput + `,"previous_response_id":"resp_1"}`, 400, "previous_response_id is not supported"},
	{respond, `{` + helloInput + `,"tools":[{"type":"web_search"}]}`, 400, `\"web_search\" is not supported`},
	{respond, `{` + helloInput + `,"n":2}`, 400, "n is not supported"},
	{respond, `{"input":[{"type":"item_reference","id":"1"}]}`, 400, `input[0].type: \"item_reference\" is not`},
	{respond, `{"input":[{"role":"user","content":[{"type":"input_image"}]}]}`, 400, "input[0].content[0].type"},
	{respond, `{"input":[{"role":"tool","content":"a"}]}`, 400, "input[0].role"},
	{respond, `{}`, 400, "input: want a text"},
}

func TestLimitsOfAGeneration(t *testing.T) {
	s := newServer(t, serve.Config{})
	many := func(n int, item string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(item, i)
		}
		return strings.Join(items, ",")
	}
	tools := many(129, `{"type":"function","function":{"name":"f%d"}}`)
	expect(t, call(t.Context(), s, chat, `{"tools":[`+tools+`]}`), 413, "128 tools")
	expect(t, call(t.Context(), s, chat, `{"logit_bias":{`+many(4097, `"%d":1`)+`}}`), 413, "4096 tokens")
	expect(t, call(t.Context(), s, chat, `{"guided_choice":[`+many(10001, `"%d"`)+`]}`), 413, "10000 choices")
	expect(t, call(t.Context(), s, respond, `{"metadata":{`+many(17, `"%d":""`)+`}}`), 413, "16 keys")
	expect(t, call(t.Context(), s, chat, `{`+hello+`,"n":128}`), 200, `"index":127`, `"completion_tokens":512`)
}
