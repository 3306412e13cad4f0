package serve

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/task"
)

const (
	mostFormFields = 256
	// longestFormField is far more than is kept of a prompt.
	longestFormField = 64 << 10
)

// audioRequest is the form of a transcription or a translation.
type audioRequest struct {
	model, format string
	stream        bool
	options       task.TranscribeOptions
	// file reads the recording from the request's body.
	file io.Reader
}

// readAudioForm goes through the body twice, since fields may follow the file, which is not copied.
func (x *exchange) readAudioForm() (*audioRequest, error) {
	kind, parameters, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	if kind != "multipart/form-data" || parameters["boundary"] == "" {
		return nil, badRequest("want a body of multipart/form-data, with the recording in the field file")
	}
	openForm := func() *multipart.Reader { return multipart.NewReader(bytes.NewReader(x.body), parameters["boundary"]) }
	request := &audioRequest{format: "json"}
	fileAt, err := request.readFields(openForm())
	if err != nil {
		return nil, err
	}
	if request.stream && request.format != "json" && request.format != "text" {
		return nil, badRequest("stream is not supported with a response_format of %s: use json or text", request.format)
	}
	form := openForm()
	for range fileAt + 1 {
		if request.file, err = form.NextPart(); err != nil {
			return nil, unreadableForm(err)
		}
	}
	return request, nil
}

func unreadableForm(err error) error { return badRequest("the form cannot be read: %v", err) }

// readFields returns the index of the part that is the file.
func (r *audioRequest) readFields(form *multipart.Reader) (fileAt int, err error) {
	fileAt = -1
	for i := range mostFormFields + 1 {
		part, err := form.NextPart()
		switch {
		case errors.Is(err, io.EOF) && fileAt >= 0:
			return fileAt, nil
		case errors.Is(err, io.EOF):
			return 0, badRequest("file: want a recording")
		case err != nil:
			return 0, unreadableForm(err)
		case part.FormName() != "file":
			err = r.readField(part)
		case fileAt >= 0:
			return 0, badRequest("file: want one recording, got several")
		default:
			fileAt = i
			if _, err := io.Copy(io.Discard, part); err != nil {
				return 0, unreadableForm(err)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, tooMany("the form", mostFormFields, "fields")
}

func (r *audioRequest) readField(part *multipart.Part) error {
	name := strings.TrimSuffix(part.FormName(), "[]")
	value, err := bounded.ReadAll(part, longestFormField)
	switch {
	case errors.Is(err, bounded.ErrTooLarge):
		return refusal(http.StatusRequestEntityTooLarge, "%.80q is over the limit of %d bytes", name, longestFormField)
	case err != nil:
		return unreadableForm(err)
	case !utf8.Valid(value):
		return badRequest("%.80q is not UTF-8", name)
	case len(value) == 0: // as a web page sends a field that was left blank
		return nil
	}
	return r.set(name, string(value))
}

func (r *audioRequest) set(name, value string) (err error) {
	switch name {
	case "model":
		r.model = value
	case "language":
		r.options.Language = value
	case "prompt":
		r.options.Prompt = value
	case "temperature":
		if r.options.Temperature, err = strconv.ParseFloat(value, 64); err != nil {
			return badRequest("temperature: want a number from 0 to 1, got %.40q", value)
		}
	case "stream":
		if r.stream, err = strconv.ParseBool(value); err != nil {
			return badRequest("stream: want true or false, got %.40q", value)
		}
	case "response_format":
		r.format = value
		if !slices.Contains([]string{"json", "text", "srt", "vtt", "verbose_json"}, value) {
			return badRequest("response_format: want json, text, srt, vtt or verbose_json, got %.40q", value)
		}
	case "timestamp_granularities":
		if value != "segment" {
			return badRequest("timestamp_granularities of %.40q is not supported: ask for segment", value)
		}
	case "chunking_strategy":
		if value != "auto" {
			return badRequest("chunking_strategy is not supported: leave it out, or set it to auto")
		}
	case "user":
	default:
		return badRequest("%.80q is not supported: leave it out", name)
	}
	return nil
}
