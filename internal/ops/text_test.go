package ops_test

import (
	"regexp"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	re := regexp.MustCompile
	separators := []*regexp.Regexp{re(`;`), re(` `)}
	words := ops.Tokenize{Pattern: re(`\pL+`), Padding: "#"}
	return []testCase{
		gives(ops.JoinText{}, in{str("a", "").as(2, 1), str("x", "y")}, str("ax", "ay", "x", "y").as(2, 2)),
		gives(ops.JoinText{}, in{str(), str("x")}, str()),
		refuses(ops.JoinText{}, in{str("a", "b"), str("x", "y", "z")}, "do not broadcast"),
		refuses(ops.JoinText{}, in{f32(1), f32(1)}, "want elements of string"),

		gives(ops.ChangeCase{}, in{str("ÉCole 1", "")}, str("école 1", "")),
		gives(ops.ChangeCase{Upper: true}, in{str("éß").as()}, str("Éß").as()),
		refuses(ops.ChangeCase{}, in{u8(65)}, "want elements of string"),

		gives(ops.MatchText{Pattern: re(`b+c`)}, in{str("abbcd", "ac", "").as(3, 1)}, bools(1, 0, 0).as(3, 1)),
		gives(ops.MatchText{Pattern: re(`^b$`)}, in{str("b", "ab")}, bools(1, 0)),
		refuses(ops.MatchText{Pattern: re(`a`)}, in{i64(1)}, "want elements of string"),

		gives(ops.SplitText{Delimiter: ",", MostCuts: -1}, in{str("a,,b", "")},
			str("a", "", "b", "", "", "").as(2, 3), i64(3, 1)),
		gives(ops.SplitText{Delimiter: "--", MostCuts: 1}, in{str("a--b--c").as()}, str("a", "b--c"), i64(2).as()),
		gives(ops.SplitText{Delimiter: ","}, in{str("a,b")}, str("a,b").as(1, 1), i64(1)),
		gives(ops.SplitText{MostCuts: -1}, in{str(" a \t b\n", " ")}, str("a", "b", "", "").as(2, 2), i64(2, 0)),
		gives(ops.SplitText{MostCuts: 1}, in{str(" a  b c ")}, str("a", "b c ").as(1, 2), i64(2)),
		gives(ops.SplitText{}, in{str()}, str().as(0, 0), i64()),
		refuses(ops.SplitText{}, in{f32(1)}, "want elements of string"),

		gives(words, in{str("to be?", "1 é")}, str("to", "be", "é", "#").as(2, 2)),
		gives(words, in{str("")}, str().as(1, 0)),
		gives(ops.Tokenize{Separators: separators}, in{str("a b;;c ").as()}, str("a", "b", "c")),
		gives(ops.Tokenize{Pattern: re(`\S+`), Shortest: 2}, in{str("é ab c").as()}, str("ab")),
		gives(ops.Tokenize{Pattern: re(`.`), Mark: true, Padding: "#"}, in{str("a", "")},
			str("\x02", "a", "\x03", "\x02", "\x03", "#").as(2, 3)),
		refuses(words, in{str("a", "\xff")}, "string 1 is not UTF-8"),
		refuses(words, in{i64(1)}, "want elements of string"),
	}
})
