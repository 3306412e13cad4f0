package bounded

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"
)

func TestReadAllTakesUpToTheLimit(t *testing.T) {
	if data, err := ReadAll(strings.NewReader("four"), 4); string(data) != "four" || err != nil {
		t.Errorf("at the limit: got %q, %v", data, err)
	}
	if _, err := ReadAll(strings.NewReader("four"), 3); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestALargerFileIsNotRead(t *testing.T) {
	file, _ := fstest.MapFS{"a": {Data: []byte("four")}}.Open("a")
	_, err := ReadAll(file, 3)
	if unread, _ := io.ReadAll(file); !errors.Is(err, ErrTooLarge) || string(unread) != "four" {
		t.Errorf("got %v, and %q is left", err, unread)
	}
}
