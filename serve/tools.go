package serve

import (
	"encoding/json"
	"slices"

	"github.com/skiff/skiff/task"
)

// maxTools is OpenAI's limit.
const maxTools = 128

// toolbox is the tools of a request, and what it says of their use.
type toolbox struct {
	spell  spelling
	tools  []task.Tool
	choice task.ToolChoice
}

func (b *toolbox) fields() fields {
	return fields{
		"tools":               list(maxTools, "tools", b.readTool),
		"tool_choice":         member(b.readChoice),
		"parallel_tool_calls": member(b.readParallel),
	}
}

// readTool takes only functions: the server runs no tool itself.
func (b *toolbox) readTool(path string, value json.RawMessage) error {
	var tool task.Tool
	var isStrict bool
	function := fields{
		"name": &tool.Name, "description": &tool.Description, "parameters": &tool.Parameters,
		"strict": &isStrict, "defer_loading": only("false"),
		"type": only(`"function"`), // which some clients repeat here
	}
	if _, err := (variants{"function": b.spell("function", function)}).read(path, value); err != nil {
		return err
	}
	if tool.Name == "" {
		return badRequest("%s: the function needs a name", path)
	}
	tool.Lenient = !isStrict // most clients pass on tools that others wrote, and cannot change them
	b.tools = append(b.tools, tool)
	return nil
}

func (b *toolbox) readParallel(path string, value json.RawMessage) error {
	var parallel bool
	err := fill(&parallel, path, value)
	b.choice.Single = b.choice.Single || !parallel
	return err
}

func (b *toolbox) readChoice(path string, value json.RawMessage) error {
	mode := "auto"
	if value[0] == '"' {
		err := oneOf(&mode, "none", "auto", "required")(path, value)
		b.choice.None = mode == "none"
		b.choice.Required = mode == "required"
		return err
	}
	allowed := fields{"mode": oneOf(&mode, "auto", "required"), "tools": list(maxTools, "tools", b.allow)}
	kind, err := variants{
		"function":      b.spell("function", fields{"name": ignored}),
		"allowed_tools": b.spell("allowed_tools", allowed),
	}.read(path, value)
	switch {
	case err != nil:
		return err
	case kind == "function":
		b.choice.Required = true
		b.choice.Single = true
		return b.allow(path, value)
	case mode == "required" && len(b.choice.Only) == 0:
		return badRequest("%s requires a call, but allows no tool", path)
	}
	b.choice.None = len(b.choice.Only) == 0
	b.choice.Required = mode == "required"
	return nil
}

// allow takes a tool by its name. Clients may repeat all its definition.
func (b *toolbox) allow(path string, value json.RawMessage) error {
	var name string
	function := fields{"name": &name, "description": ignored, "parameters": ignored, "strict": ignored}
	_, err := variants{"function": b.spell("function", function)}.read(path, value)
	b.choice.Only = append(b.choice.Only, name)
	return err
}

// check is for when both the tools and the choice have been read.
func (b *toolbox) check() error {
	if b.choice.Required && len(b.tools) == 0 {
		return badRequest("tool_choice requires a call, but there are no tools")
	}
	for _, name := range b.choice.Only {
		if !slices.ContainsFunc(b.tools, func(tool task.Tool) bool { return tool.Name == name }) {
			return badRequest("tool_choice names the function %.80q, which is not among the tools", name)
		}
	}
	return nil
}
