// Package goclient tries OpenAI's Go client against the server of TestClientsOfTheCommand.
// It is a module of its own, so that Skiff's users do not inherit the client.
package goclient

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

const model, answerer, question = "random", "thinking", "What is the weather?"

var (
	client = openai.NewClient(
		option.WithBaseURL("http://"+os.Getenv("ADDRESS")+"/v1"),
		option.WithAPIKey(os.Getenv("KEY")),
		option.WithMaxRetries(0))

	schema = map[string]any{
		"type": "object", "required": []string{"city", "days"}, "additionalProperties": false,
		"properties": map[string]any{
			"city": map[string]any{"enum": []string{"Oslo", "Köln"}},
			"days": map[string]any{"type": "integer", "minimum": 1, "maximum": 7},
		},
	}
	// forecast is long enough to show in the number of a prompt's tokens. Each is a byte.
	forecast = strings.Repeat("Rain. ", 50)
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkFitsSchema(t *testing.T, text string) {
	t.Helper()
	var got struct {
		City string
		Days int
	}
	check(t, json.Unmarshal([]byte(text), &got))
	if got.City != "Oslo" && got.City != "Köln" || got.Days < 1 || got.Days > 7 {
		t.Errorf("got %s", text)
	}
}

func checkAnswer(t *testing.T, text string, tokensBefore, promptTokens int64) {
	t.Helper()
	if text != "Yes" {
		t.Errorf("the answer is %q", text)
	}
	if promptTokens < tokensBefore+int64(len(forecast)) {
		t.Errorf("%d tokens and the result made a prompt of %d", tokensBefore, promptTokens)
	}
}

func newChat() openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: model, Temperature: openai.Float(1.2),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)},
	}
}

func TestChatWithASchema(t *testing.T) {
	request := newChat()
	format := openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "w", Schema: schema, Strict: openai.Bool(true)}
	request.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{JSONSchema: format}
	completion, err := client.Chat.Completions.New(t.Context(), request)
	check(t, err)
	checkFitsSchema(t, completion.Choices[0].Message.Content)
}

func TestChatWithAStreamedCall(t *testing.T) {
	request := newChat()
	tool := openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: schema})
	request.Tools = append(request.Tools, tool)
	first := request
	first.ToolChoice.OfAuto = openai.String("required")
	first.ParallelToolCalls = openai.Bool(false)
	first.StreamOptions.IncludeUsage = openai.Bool(true)

	var gathered openai.ChatCompletionAccumulator
	var calls []openai.FinishedChatCompletionToolCall
	stream := client.Chat.Completions.NewStreaming(t.Context(), first)
	for stream.Next() {
		if !gathered.AddChunk(stream.Current()) {
			t.Fatalf("the chunk %s was refused", stream.Current().RawJSON())
		}
		if call, ok := gathered.JustFinishedToolCall(); ok {
			calls = append(calls, call)
		}
	}
	check(t, stream.Err())
	if len(calls) != 1 || calls[0].Name != "weather" || gathered.Choices[0].FinishReason != "tool_calls" {
		t.Fatalf("got %+v", calls)
	}
	checkFitsSchema(t, calls[0].Arguments)

	result := openai.ToolMessage(forecast, calls[0].ID)
	request.Messages = append(request.Messages, gathered.Choices[0].Message.ToParam(), result)
	request.Model, request.Temperature = answerer, openai.Float(0)
	answer, err := client.Chat.Completions.New(t.Context(), request)
	check(t, err)
	checkAnswer(t, answer.Choices[0].Message.Content, gathered.Usage.TotalTokens, answer.Usage.PromptTokens)
}

func newResponse() responses.ResponseNewParams {
	request := responses.ResponseNewParams{Model: model, Temperature: openai.Float(1.2)}
	asked := responses.ResponseInputItemParamOfMessage(question, responses.EasyInputMessageRoleUser)
	request.Input.OfInputItemList = responses.ResponseInputParam{asked}
	return request
}

func TestResponseWithASchema(t *testing.T) {
	request := newResponse()
	request.Text.Format = responses.ResponseFormatTextConfigParamOfJSONSchema("w", schema)
	response, err := client.Responses.New(t.Context(), request)
	check(t, err)
	checkFitsSchema(t, response.OutputText())
}

func TestResponseWithAStreamedCall(t *testing.T) {
	request := newResponse()
	request.Tools = append(request.Tools, responses.ToolParamOfFunction("weather", schema, true))
	first := request
	first.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: "weather"}

	var last responses.ResponseStreamEventUnion
	stream := client.Responses.NewStreaming(t.Context(), first)
	for stream.Next() {
		last = stream.Current()
	}
	check(t, stream.Err())
	if last.Type != "response.completed" || len(last.Response.Output) != 1 {
		t.Fatalf("the last event is %s", last.RawJSON())
	}
	call := last.Response.Output[0].AsFunctionCall()
	checkFitsSchema(t, call.Arguments)

	result := &responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
	result.Output.OfString = openai.String(forecast)
	request.Input.OfInputItemList = append(request.Input.OfInputItemList,
		responses.ResponseInputItemUnionParam{OfFunctionCall: new(call.ToParam())},
		responses.ResponseInputItemUnionParam{OfFunctionCallOutput: result})
	request.Model, request.Temperature = answerer, openai.Float(0)
	answer, err := client.Responses.New(t.Context(), request)
	check(t, err)
	checkAnswer(t, answer.OutputText(), last.Response.Usage.TotalTokens, answer.Usage.InputTokens)
}
