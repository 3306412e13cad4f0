package serve_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/skiff/skiff/serve"
)

func Example() {
	xor, err := serve.Load(context.Background(), "../testdata/xor.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer xor.Close()
	handler, err := serve.New(map[string]serve.Model{"xor": xor}, serve.Config{})
	if err != nil {
		log.Fatal(err)
	}

	body := `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [0, 1, 1, 1]}]}`
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v2/models/xor/infer", strings.NewReader(body)))
	head, outputs, _ := strings.Cut(answer.Body.String(), `,"outputs":`)
	fmt.Println(head)
	fmt.Println(outputs)
	// Output:
	// {"model_name":"xor","model_version":"1","id":""
	// [{"name":"y","datatype":"FP32","shape":[2,1],"data":[1,0]}]}
}
