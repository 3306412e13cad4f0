package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// standardTokens are the keys that every class has, in the order in which their tokens get ids.
var standardTokens = []string{
	"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token",
}

// A statedToken is a token in a file of settings: its text alone, or an object with its flags.
type statedToken addedToken

func (t *statedToken) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		*t = statedToken{Special: true}
		return json.Unmarshal(data, &t.Content)
	}
	var flags struct {
		addedToken
		Normalized *bool
	}
	err := json.Unmarshal(data, &flags)
	*t = statedToken(flags.addedToken)
	t.Normalized = *cmp.Or(flags.Normalized, new(!flags.Special))
	return err
}

// specialTokens are those that the settings give a role.
type specialTokens struct {
	named map[string]statedToken // by keys such as cls_token; one that is turned off has no content
	extra []statedToken
}

// read takes the tokens of one file, whose named ones replace those so far.
func (s *specialTokens) read(name string, data []byte) error {
	var members map[string]json.RawMessage
	if err := decodeSettings(name, data, &members); err != nil {
		return err
	}
	var extra []statedToken
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(members))) {
		value := members[key]
		isObject := bytes.HasPrefix(value, []byte("{"))
		looksLikeToken := strings.HasSuffix(key, "_token") && (isObject || value[0] == '"')
		var err error
		switch {
		case slices.Contains(standardTokens, key), looksLikeToken:
			var token statedToken
			err = json.Unmarshal(value, &token)
			s.named[key] = token
		case isObject && (key == "extra_special_tokens" || key == "model_specific_special_tokens"):
			err = json.Unmarshal(value, &s.named)
		case key == "extra_special_tokens", key == "additional_special_tokens" && len(s.extra)+len(extra) == 0:
			err = json.Unmarshal(value, &extra)
		}
		if err != nil {
			return fmt.Errorf("%s: %.60s is not a token, or a list of them where one is wanted", name, key)
		}
	}
	s.extra = append(s.extra, extra...)
	return nil
}

// all returns the tokens in the order in which new ones get ids.
func (s *specialTokens) all() (tokens []statedToken) {
	for _, key := range standardTokens {
		tokens = append(tokens, s.named[key])
	}
	for _, key := range slices.Sorted(maps.Keys(s.named)) {
		if !slices.Contains(standardTokens, key) {
			tokens = append(tokens, s.named[key])
		}
	}
	return append(tokens, s.extra...)
}

func (s *specialTokens) byName() map[string]string {
	texts := map[string]string{}
	for name, token := range s.named {
		if token.Content != "" {
			texts[name] = token.Content
		}
	}
	return texts
}

func (s *specialTokens) contents() map[string]bool {
	contents := map[string]bool{}
	for _, token := range s.all() {
		contents[token.Content] = true
	}
	return contents
}

// readTokens returns the special tokens, and the added ones by their ids.
func (s Settings) readTokens(file *fileSpec, class class) (specialTokens, map[int64]statedToken, error) {
	special := specialTokens{named: map[string]statedToken{}}
	special.named["pad_token"] = statedToken{Content: file.Padding.Token, Special: true}
	for key, content := range class.tokens {
		special.named[key] = statedToken{Content: content, Special: true}
	}
	var stated struct {
		Added map[int64]statedToken `json:"added_tokens_decoder"`
	}
	err := cmp.Or(
		special.read("tokenizer_config.json", s.Config),
		decodeSettings("tokenizer_config.json", s.Config, &stated),
	)
	if err != nil || stated.Added != nil {
		return special, stated.Added, err
	}

	var ids map[string]int64
	err = cmp.Or(
		special.read("special_tokens_map.json", s.SpecialTokens),
		decodeSettings("added_tokens.json", s.AddedTokens, &ids),
	)
	added := map[int64]statedToken{}
	isSpecial := special.contents()
	for _, content := range slices.Sorted(maps.Keys(ids)) {
		token := statedToken{Content: content, Special: isSpecial[content], Normalized: !isSpecial[content]}
		added[ids[content]] = token
	}
	for _, token := range file.AddedTokens {
		added[token.ID] = statedToken(token.addedToken)
	}
	return special, added, err
}

// addTokens gives a file the added tokens that the settings call for.
func (s Settings) addTokens(file *fileSpec, class class) (specialTokens, error) {
	special, added, err := s.readTokens(file, class)
	if err != nil {
		return special, err
	}
	if class.rebuild != nil {
		file.AddedTokens = nil
	}
	positions := map[string]int{}
	for i, token := range file.AddedTokens {
		positions[token.Content] = i
	}
	isNamed := map[string]bool{}
	for _, token := range special.named {
		isNamed[token.Content] = true
	}
	put := func(stated statedToken) {
		token := addedToken(stated)
		at, known := positions[token.Content]
		if known && file.AddedTokens[at].addedToken == token {
			return
		}
		if !known {
			at = len(file.AddedTokens)
			positions[token.Content] = at
			file.AddedTokens = append(file.AddedTokens, numberedToken{})
		}
		token.Special = token.Special || isNamed[token.Content]
		file.AddedTokens[at].addedToken = token
	}
	for _, id := range slices.Sorted(maps.Keys(added)) {
		put(added[id])
	}
	for _, token := range special.all() {
		_, known := positions[token.Content]
		if class.resetsSpecial {
			put(statedToken{Content: token.Content, Special: true})
		} else if !known {
			put(token)
		}
	}
	return special, nil
}

// SpecialTokens returns those of [Tokenizer.NamedTokens], and the further ones that [Settings] list without a role.
func (t *Tokenizer) SpecialTokens() []string { return slices.Clone(t.special) }

func (s *specialTokens) sorted() []string {
	contents := s.contents()
	delete(contents, "")
	return slices.Sorted(maps.Keys(contents))
}
