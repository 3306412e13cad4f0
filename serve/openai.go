package serve

import (
	"bytes"
	"encoding/json"
	"net/http"
)

func (x *exchange) card(name string) object {
	return object{"id": name, "object": "model", "created": x.started.Unix(), "owned_by": "skiff"}
}

func (x *exchange) listModels() error {
	cards := []object{}
	for _, name := range x.names {
		cards = append(cards, x.card(name))
	}
	return x.reply(object{"object": "list", "data": cards})
}

func (x *exchange) showModel() error {
	if x.r.PathValue("model") == "" {
		return x.listModels()
	}
	m, err := x.pathModel(exists)
	if err != nil {
		return err
	}
	return x.reply(x.card(m.name))
}

// texts reads a field that is a string or a list. Each element of a list is a string,
// or an object with its text under "text". It gives up past the limit on a batch.
func (x *exchange) texts(field string, raw json.RawMessage) ([]string, error) {
	var list []string
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	} else if raw[0] == '[' {
		_, _ = decoder.Token() // the body is valid JSON
	}
	for decoder.More() {
		var item json.RawMessage
		var part struct{ Type, Text *string }
		if len(list) == x.config.MaxTexts {
			return nil, refusal(http.StatusRequestEntityTooLarge, "%s has over the limit of %d texts", field, x.config.MaxTexts)
		}
		if decoder.Decode(&item) == nil && json.Unmarshal(item, &part.Text) != nil {
			part.Text = nil
			_ = json.Unmarshal(item, &part)
		}
		if part.Text == nil || part.Type != nil && *part.Type != "text" {
			return nil, badRequest("%s: want text, got %.60s (token ids and other media are not supported)", field, item)
		}
		list = append(list, *part.Text)
	}
	return list, nil
}

// batch is texts for a field that must have some.
func (x *exchange) batch(field string, raw json.RawMessage) ([]string, error) {
	list, err := x.texts(field, raw)
	if err == nil && len(list) == 0 {
		err = badRequest("%s: want at least one text", field)
	}
	return list, err
}
