package main

import (
	"fmt"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
)

func TestEntities(t *testing.T) {
	t.Chdir(tiny.Tagger().Folder(t, tiny.Files{"lines.txt": "é good bad\n\n"}))
	succeed(t, "entities --model . goods", fmt.Sprintf("%.4f  PER   0-5  goods\n", tiny.TaggerScore))
	succeed(t, "entities --model . --json --file lines.txt",
		`{"input":"é good bad","entities":[{"label":"PER","score":0.`, `"text":"good bad","start":3,"end":11}]}`,
		`{"input":"","entities":[]}`)
}

func TestAnswer(t *testing.T) {
	t.Chdir(tiny.Pointer().Folder(t, tiny.Files{"notes.txt": "so\r\ngood\nbad\n"}))
	succeed(t, "answer --model . --context-file notes.txt why", "  4-12  good bad\n")
	succeed(t, "answer --model . --json --context é,good,bad why",
		`{"text":"good,bad","score":0.9`, `"start":3,"end":11}`)
}

func TestClassifyByNewLabelsAndPairs(t *testing.T) {
	t.Chdir(tiny.Reasoner().Folder(t, nil))
	succeed(t, "classify --model . --labels bad,good,a,b,c,d --hypothesis {} --multi-label good",
		fmt.Sprintf("%.4f  good\n", chance(2, 5)), "0.5000  bad\n")
	succeed(t, "classify --model . --pair good good", fmt.Sprintf("%.4f  entailment\n", chance(2, 5)))
}

func TestTextJobsRefuseWrongUsage(t *testing.T) {
	for _, line := range []string{
		"entities", "entities notes.txt", "answer why", "answer --context a", "answer --context notes.txt why",
		"answer --context a --context-file b why", "classify --labels a,a x", "classify --labels= x",
		"classify --pair a cat.jpg", "classify --labels a --pair b x", "classify --multi-label x",
		"classify --labels a --hypothesis b x",
	} {
		if status, _, _ := invoke(t, "", line+" --model ./none"); status != exitUsage {
			t.Errorf("%s: status %d", line, status)
		}
	}
}
