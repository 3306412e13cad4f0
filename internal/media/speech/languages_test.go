package speech

import "testing"

func TestLanguagesGoByCodeOrName(t *testing.T) {
	for _, c := range []struct{ given, code, name string }{
		{"af", "af", "afrikaans"}, {"zh_TW", "zh", "chinese"}, {"pt-BR", "pt", "portuguese"},
		{"Haitian Creole", "ht", "haitian creole"}, {"nb", "no", "norwegian"}, {"Lao", "lo", "lao"},
		{"tlh", "tlh", "tlh"}, {"", "", ""},
	} {
		if code, name := LanguageCode(c.given), LanguageName(c.given); code != c.code || name != c.name {
			t.Errorf("%q is %q and %q, want %q and %q", c.given, code, name, c.code, c.name)
		}
	}
}
