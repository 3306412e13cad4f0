package serve_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/serve"
)

type routeCase struct {
	path, body string
	status     int
	want       string
}

const infer, embed, rerank, chat = "/v2/models/xor/infer", "/v1/embeddings", "/v1/rerank", "/v1/chat/completions"

const complete, respond, cohere = "/v1/completions", "/v1/responses", "/v2/rerank"

const tokenize, detokenize = "/tokenize", "/detokenize"

const hello = `"messages":[{"role":"user","content":"hello"}],"temperature":0`

var routeCases = []routeCase{
	{"/v2/health/live", "", 200, `{"live":true}`},
	{"/v2/health/ready", "", 200, `{"ready":true}`},
	{"/v2", "", 200, `"extensions":["binary_tensor_data"]`},
	{"/v2/models/xor/versions/1", "", 200, `"inputs":[{"datatype":"FP32","name":"x","shape":[-1,2]}]`},
	{"/v2/models/embed", "", 200, `"name":"input_ids"`},
	{"/v2/models/chat/ready", "", 200, `"ready":true`},
	{"/v2/models/xor/versions/2", "", 404, "no version"},
	{"/v2/models/nor", "", 404, `{"error":"there is no model \"nor\"`},
	{"/v3", "", 404, "no route"},
	{infer, "", 405, "takes POST"},
	{infer, xorRequest, 200, `"outputs":[{"name":"y","datatype":"FP32","shape":[2`},
	{infer, "\ufeff" + xorRequest, 200, `"data":[1,0]`},
	{infer, `{"inputs":[`, 400, "malformed at byte 11"},
	{infer, `{"inputs":7}`, 400, "want a list, got a JSON number"},
	{infer, `{}`, 400, `missing input \"x\"`},
	{infer, strings.Replace(xorRequest, "FP32", "FP64", 1), 400, "want float32"},
	{infer, strings.Replace(xorRequest, "{", `{"outputs":[{"name":"z"}],`, 1), 400, `no output \"z\"`},
	{"/v2/models/chat/infer", `{}`, 400, "cannot run tensors: it can generate text"},

	{"/v1/models", "", 200, `"id":"rank"`},
	{"/v1/models/rank", "", 200, `"object":"model"`},
	// The mean of the ids 1, 3 and 2, a one, and their sum.
	{embed, `{"input":"a"}`, 200, `"embedding":[2,1,6]}],"model":"embed","object":"list","usage":{"prompt_tokens":3,`},
	{embed, `{"model":"embed","input":["b b","a"],"encoding_format":"base64"}`, 200,
		`"index":1,"embedding":"AAAAQAAAgD8AAMBA"`},
	{embed, `{"input":[]}`, 400, `"message":"input: want at least one text"`},
	{embed, `{"input":[[1,2]]}`, 400, "check_embedding_ctx_length=False"},
	{embed, `{"input":[1,2]}`, 400, "token ids"},
	{embed, `{"input":"a","truncate":false}`, 400, "truncate is not supported: leave it out, or set it to true"},
	{embed, `{"input":"a","prompt_name":"title"}`, 400, "no prompt"},
	{embed, `{"input":"a","truncate":true,"prompt_name":null,"user":"u"}`, 200, `[2,1,6]`},
	{embed, `{"input":"a","dimensions":"3"}`, 400, "dimensions: want a whole number, got a JSON string"},
	{embed, "{\"input\":\"caf\xe9\"}", 400, "not UTF-8 at byte 13"},
	{embed, `{"input":"a\ud83d b"}`, 400, "half of a surrogate pair"},
	{embed, `{"input":"\\ud83d\ud83d\ude00"}`, 200, `"embedding"`},
	{embed, `["a"]`, 400, "want an object"},
	{embed, `{"input":["a",null]}`, 400, "got null"},
	{embed, `{"input":"a","dimensions":2}`, 200, `[2,1]`},
	{embed, `{"input":"a","dimensions":4}`, 400, "the model gives 3 dimensions"},
	{embed, `{"input":"a","dimensions":-1}`, 400, "want 1 to 3"},
	{embed, `{"input":"a","encoding_format":"hex"}`, 400, "encoding_format"},
	{embed, `{"model":"xor","input":"a"}`, 400, "cannot embed"},

	{rerank, `{"query":"a","documents":["a",{"text":"c"},"b"],"top_n":1,"return_documents":true}`, 200,
		`"results":[{"document":{"text":"c"},"index":1,"relevance_score":0.9999977396`}, // 1/(1+e⁻¹³)
	{rerank, `{"query":"a","documents":["a"],"rank_fields":["title"]}`, 400, "rank_fields is not supported"},
	{rerank, `{"query":"a","top_n":1,"documents":[` + strings.Repeat(`"a",`, 999) + `"c"]}`, 200,
		`"results":[{"index":999,`},
	{rerank, `{"documents":["a"]}`, 400, "query"},
	{cohere, `{"model":"rank","query":"a","documents":["a","c"],"top_n":1,"priority":1}`, 200,
		`"results":[{"index":1,"relevance_score":0.9999977396`},
	{cohere, `{"query":"a","documents":["a 猫 c c","b b"],"max_tokens_per_doc":2,"return_documents":true}`, 200,
		`{"document":{"text":"a 猫 c c"},"index":0,"relevance_score":0.99998329`}, // 1/(1+e⁻¹¹)
	{cohere, `{"query":"a","documents":["a"],"max_tokens_per_doc":0}`, 400,
		`{"message":"max_tokens_per_doc: want 1 to`},
	{cohere, `{"query":"a","documents":["a"],"relevant_spans":{}}`, 400, "relevant_spans is not supported"},

	{tokenize, `{"model":"chat","content":"é<turn>"}`, 200, `{"tokens":[195,169,257],"count":3,"max_model_len":2048}`},
	{tokenize, `{"model":"embed","content":"a b"}`, 200, `{"tokens":[3,4],"count":2}`},
	{tokenize, `{"model":"embed","content":"a","add_special":true}`, 200, `"tokens":[1,3,2]`},
	{tokenize, `{"model":"rank","prompt":"a b"}`, 200, `"tokens":[1,3,4,2]`},
	{tokenize, `{"model":"rank","prompt":"a b","add_special_tokens":false}`, 200, `"tokens":[3,4]`},
	{tokenize, `{"model":"chat","content":""}`, 200, `"tokens":[]`},
	{tokenize, `{"model":"chat","content":"<end>","parse_special":false}`, 200, `"count":5`},
	{tokenize, `{"model":"chat","content":"aé","with_pieces":true}`, 200,
		`[{"id":97,"piece":"a"},{"id":195,"piece":[195]},`},
	{tokenize, `{"model":"chat","prompt":"a b","return_token_strs":true}`, 200, `"token_strs":["a","Ġ","b"]`},
	{tokenize, `{"model":"chat","prompt":"a","content":"a"}`, 400, `{"error":{"code":null,"message":"want one text`},
	{tokenize, `{"model":"chat",` + hello + `}`, 400, "messages is not supported"},
	{tokenize, `{"model":"xor","content":"a"}`, 400, "cannot tokenize"},
	{detokenize, `{"model":"chat","tokens":[195,169,256]}`, 200, `{"content":"é\u003cend\u003e","prompt":"é`},
	{detokenize, `{"model":"chat","tokens":[97,9999]}`, 400, "9999 is not in the vocabulary"},
	{detokenize, `{"model":"chat","tokens":[null]}`, 400, "tokens[0]: want a whole number"},

	{chat, `{` + hello + `}`, 200,
		`"finish_reason":"stop","index":0,"logprobs":null,"message":{"content":"Hi!","refusal":null,"role"`},
	{chat, `{` + hello + `,"max_completion_tokens":2,"n":1,"tools":[ ]}`, 200,
		`"usage":{"completion_tokens":2,"prompt_tokens":21,"prompt_tokens_details":{"cached_tokens":16},` +
			`"total_tokens":23}`},
	{chat, `{` + hello + `,"stop":"!"}`, 200, `"content":"Hi"`},
	{chat, `{` + hello + `,"stream":true}`, 200, `"delta":{"content":"H"},"finish_reason":null`},
	{chat, `{` + hello + `,"stream":true,"stream_options":{"include_usage":true}}`, 200,
		"\"total_tokens\":25}}\n\ndata: [DONE]\n\n"},
	{chat, `{` + hello + `,"grammar":"root ::= x"}`, 400, "grammar is not supported"},
	{chat, `{` + hello + `,"frequency_penalty":0.00,"response_format":{ "type":"text" },"store":true}`, 200,
		`"content":"Hi!"`},
	{chat, `{"messages":[{"role":"assistant","tool_calls":[{"id":"1"}]}]}`, 400,
		"messages[0].tool_calls[0]: the function needs a name"},
	{chat, `{"messages":[{"role":"user","content":"a"}],"temperature":99,"min_p":1}`, 200, `"content":"Hi!"`},
	{chat, `{"messages":[{"role":"user","content":"a<turn>"}]}`, 200, `"prompt_tokens":23`},
	{chat, `{` + hello + `,"chat_template_kwargs":{"messages":[]}}`, 400, `\"messages\"`},
	{chat, `{` + hello + `,"top_p":7}`, 400, "7"},
	{chat, `{"stream":true,"messages":[{"role":"tool","content":"x"}]}`, 400, "unknown role"},
	{chat, `{"messages":[{"role":"user","content":[{"type":"image_url"}]}]}`, 400, "messages[0].content"},
	{chat, `{}`, 400, "no messages"},
	{"/v1/completions", `{"prompt":"H","temperature":0,"max_tokens":1}`, 200,
		`"finish_reason":"length","index":0,"logprobs":null,"text":"i"`},
}

func TestRoutes(t *testing.T) {
	s := newServer(t, serve.Config{})
	for _, c := range slices.Concat(routeCases, generationCases) {
		expect(t, call(t.Context(), s, c.path, c.body), c.status, c.want)
	}
}

func FuzzRequests(f *testing.F) {
	posts := []string{
		infer, embed, rerank, chat, complete, "/v2/models/embed/infer", respond, cohere, tokenize, detokenize,
	}
	for _, c := range slices.Concat(routeCases, generationCases) {
		if i := slices.Index(posts, c.path); i >= 0 {
			f.Add(uint8(i), c.body, "")
		}
	}
	const header = `{"inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}}],` +
		`"parameters":{"binary_data_output":true}}`
	f.Add(uint8(0), header+"12345678", strconv.Itoa(len(header)))
	const tokens = `{"inputs":[{"name":"input_ids","datatype":"INT64","shape":[1,1],"data":[9]},` +
		`{"name":"attention_mask","datatype":"INT32","shape":[1,1],"data":[1]}]}`
	f.Add(uint8(5), tokens, "")
	s := newServer(f, serve.Config{})
	f.Fuzz(func(t *testing.T, route uint8, body, length string) {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		defer time.AfterFunc(time.Second, leave).Stop() // a request may want many long texts
		w := call(ctx, s, posts[int(route)%len(posts)], body, "Inference-Header-Content-Length", length)
		if w.Code >= 500 || w.Code != 200 && !json.Valid(w.Body.Bytes()) {
			t.Fatalf("%d %s", w.Code, w.Body)
		}
	})
}

func TestLoadFallsBackToTensors(t *testing.T) {
	bare := embedtest.Folder(t, nil)
	check(t, os.Remove(filepath.Join(bare, "tokenizer.json")))
	export := embedtest.Folder(t, nil)
	config, err := os.ReadFile(filepath.Join(decodertest.RandomGPT2(t, nil), "config.json"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(export, "config.json"), config, 0o666))
	if m := load(t, bare); m.Network == nil || m.Embedder != nil {
		t.Errorf("with no tokenizer: %+v", m)
	}
	if m := load(t, export); m.Network == nil || m.Generator != nil {
		t.Errorf("an export with a language model's settings: %+v", m)
	}
	if _, err := serve.Load(t.Context(), embedtest.Folder(t, map[string]string{"tokenizer.json": "{"})); err == nil {
		t.Error("a damaged tokenizer was passed over")
	}
}

func TestNoModelCanAnswer(t *testing.T) {
	onlyTensors := map[string]serve.Model{"xor": load(t, "../testdata/xor.onnx")}
	s, err := serve.New(onlyTensors, serve.Config{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	expect(t, call(t.Context(), s, embed, `{"input": "a"}`), 400, "has none that can embed")
}
