// Reference rewrites the tables of docs/models.md. It builds each architecture's graphs to see which
// tasks they serve, and reads the default models from the source of package task. It keeps the text above the tables.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/models"
)

//go:generate go run . ../../../docs/models.md ../../../task

const marker = "<!-- What follows is written by `go generate ./...`. -->\n"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: reference FILE TASK_FOLDER")
	}
	if err := rewrite(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func rewrite(file, taskFolder string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	head, _, found := strings.Cut(string(text), marker)
	if !found {
		return fmt.Errorf("%s lacks the line %q", file, marker)
	}
	architectures, err := architectureTable(models.Catalogue())
	if err != nil {
		return err
	}
	defaults, err := defaultsTable(taskFolder)
	if err != nil {
		return err
	}
	page := head + marker + "\n## Architectures\n\n" + architectures + "\n## Default models\n\n" + defaults
	return os.WriteFile(file, []byte(page), 0o644)
}

func architectureTable(entries []models.Entry) (string, error) {
	table := header("`model_type`", "well-known models", "tasks", "commands", "classes", "GGUF")
	for _, entry := range entries {
		if wellKnown[entry.ModelType] == "" {
			return "", fmt.Errorf("name some models of the type %q in wellKnown, in names.go", entry.ModelType)
		}
		served, err := jobsOf(entry)
		if err != nil {
			return "", err
		}
		var tasks, commands []string
		for _, j := range served {
			tasks = append(tasks, j.name)
			command, _, _ := strings.Cut(j.command, " ")
			if !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
		gguf := entry.GGUF
		if relative, isConverted := convertedAs[entry.ModelType]; isConverted {
			gguf = append(gguf, relative)
		}
		table += row(code(entry.ModelType), wellKnown[entry.ModelType], strings.Join(tasks, ", "),
			code(commands...), code(entry.Classes...), cmp.Or(code(gguf...), "no"))
	}
	return table, nil
}

func defaultsTable(taskFolder string) (string, error) {
	constants, err := hubConstants(taskFolder)
	if err != nil {
		return "", err
	}
	table := header("task", "command", "in package `task`", "default model")
	listed := map[string]bool{}
	for _, j := range jobs {
		var defaults []string
		for name := range strings.FieldsSeq(j.defaults) {
			if constants[name] == "" {
				return "", fmt.Errorf("package task has no constant %s: correct jobs.go", name)
			}
			defaults = append(defaults, constants[name])
			listed[name] = true
		}
		table += row(j.name, code("skiff "+j.command), code(j.goName), cmp.Or(code(defaults...), "none"))
	}
	for name := range constants {
		if !listed[name] {
			return "", fmt.Errorf("no job in jobs.go has the default model %s", name)
		}
	}
	return table, nil
}

func header(names ...string) string {
	return row(names...) + row(slices.Repeat([]string{"---"}, len(names))...)
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
