package grammar

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func exactly(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text)
	return x
}

func TestBoundsAgainstExactArithmetic(t *testing.T) {
	points := strings.Fields("-1e21 -120 -100 -9.99 -1 -0.05 0 0.001 0.1 0.25 1 1.05 9 10 99.5 100 101 1234567.5 3e20")
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		first := random.IntN(len(points) - 1)
		lower, upper := points[first], points[first+1+random.IntN(len(points)-first-1)]
		isExclusive := random.IntN(2) == 0
		schema := fmt.Sprintf(`{"minimum":%s,"maximum":%s}`, lower, upper)
		if isExclusive {
			schema = fmt.Sprintf(`{"exclusiveMinimum":%s,"exclusiveMaximum":%s}`, lower, upper)
		}
		isWithin := func(text string) bool {
			above, below := exactly(text).Cmp(exactly(lower)), exactly(upper).Cmp(exactly(text))
			return above > 0 && below > 0 || !isExclusive && above >= 0 && below >= 0
		}
		g := mustCompile(t, schema)
		whole, err := FromSchema([]byte(`{"type":"integer",` + schema[1:]))
		for _, point := range points[1:] {
			x, _ := strconv.ParseFloat(point, 64)
			for _, near := range []float64{x, x - 1, x + 1, x * 1.001, x * 0.999, x / 10} {
				plain := strconv.FormatFloat(near, 'f', -1, 64)
				if fits(g, plain) != isWithin(plain) {
					t.Errorf("%s: %s", schema, plain)
				}
				if (err == nil && fits(whole, plain)) != (isWithin(plain) && exactly(plain).IsInt()) {
					t.Errorf("%s, for integers: %s", schema, plain)
				}
				scientific := strconv.FormatFloat(near, 'e', -1, 64)
				mantissa, _, _ := strings.Cut(scientific, "e")
				if near != 0 && fits(g, scientific) != (isWithin(scientific) && isWithin(mantissa)) {
					t.Errorf("%s: %s", schema, scientific)
				}
			}
		}
		for range 5 {
			if answer, _ := (sampler{random, 100}).generate(t, g, 100); !isWithin(answer) {
				t.Errorf("%s gives %s", schema, answer)
			}
		}
	}
}

func TestMultiplesAgainstExactArithmetic(t *testing.T) {
	for divisor := range strings.FieldsSeq("1 7 60 1000 0.01 0.3 2.5 0.125") {
		g := mustCompile(t, `{"minimum":-20,"maximum":2000,"multipleOf":`+divisor+`}`)
		for n := -210; n < 2100; n += 5 {
			for _, scale := range []float64{1, 10, 1000} {
				x := float64(n) / scale
				text := strconv.FormatFloat(x, 'f', -1, 64)
				isMultiple := new(big.Rat).Quo(exactly(text), exactly(divisor)).IsInt()
				if fits(g, text) != (isMultiple && -20 <= x && x <= 2000) {
					t.Errorf("%s as a multiple of %s", text, divisor)
				}
			}
		}
	}
}
