package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/skiff/skiff/internal/testing/testenv"
)

const operator = "github.com/kubeflow/mpi-operator@v0.8.2"

// mpiJobSchema returns the one in the operator's own definition of the resource.
func mpiJobSchema(t *testing.T, version string) *jsonschema.Schema {
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", operator)
	download.Dir = t.TempDir() // so that go.sum stays as it is
	printed, err := download.Output()
	check(t, err)
	var module struct{ Dir string }
	check(t, json.Unmarshal(printed, &module))
	text, err := os.ReadFile(filepath.Join(module.Dir, "manifests/base/kubeflow.org_mpijobs.yaml"))
	check(t, err)
	var definition struct {
		Spec struct {
			Group    string
			Versions []struct {
				Name   string
				Schema map[string]map[string]any
			}
		}
	}
	check(t, yaml.Unmarshal(text, &definition))
	newest := definition.Spec.Versions[0]
	if got := definition.Spec.Group + "/" + newest.Name; got != version {
		t.Fatalf("the operator serves %s, not %s", got, version)
	}
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("mpijob", strict(newest.Schema["openAPIV3Schema"])))
	schema, err := compiler.Compile("mpijob")
	check(t, err)
	return schema
}

// strict has a schema refuse unknown fields, as kubectl does.
func strict(schema map[string]any) map[string]any {
	if properties, ok := schema["properties"].(map[string]any); ok {
		schema["additionalProperties"] = false
		for _, property := range properties {
			strict(property.(map[string]any))
		}
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if inner, ok := schema[keyword].(map[string]any); ok {
			strict(inner)
		}
	}
	return schema
}

func TestMPIJobFitsTheOperatorsSchema(t *testing.T) {
	testenv.Network(t)
	schema := mpiJobSchema(t, after(t, "mpijob.yaml", "apiVersion:"))
	text, err := os.ReadFile("mpijob.yaml")
	check(t, err)
	validate := func(text string) error {
		var manifest any
		check(t, yaml.Unmarshal([]byte(text), &manifest))
		return schema.Validate(manifest)
	}
	check(t, validate(string(text)))
	mistakes := map[string]string{"claimName": "claim", "MPICH": "MPICH5", `"4"`: "4", "fsGroup": "group"}
	for right, wrong := range mistakes {
		if validate(strings.Replace(string(text), right, wrong, 1)) == nil {
			t.Errorf("%s passes in place of %s", wrong, right)
		}
	}
}
