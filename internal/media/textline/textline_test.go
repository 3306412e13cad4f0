package textline

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/media/picture"
)

func heading(degrees float64) Point {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return Point{cos, sin}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func TestRegions(t *testing.T) {
	var values []float32
	for _, c := range strings.Join([]string{
		"#.#..+++",
		"#.#..+++",
		"###.....",
		"......#?",
		"-....#..",
	}, "") {
		values = append(values, map[rune]float32{'#': 1, '+': 0.5, '-': 0.25, '?': float32(math.NaN())}[c])
	}
	got := Regions(values, 8, 0.25)
	want := []struct{ x, y, area, score float64 }{{1.5, 1.5, 9, 1}, {6.5, 1, 6, 0.5}, {6, 4, 4, 1}}
	if len(got) != len(want) {
		t.Fatalf("got %v", got)
	}
	for i, w := range want {
		g := got[i]
		centred := near(g.Center.X, w.x) && near(g.Center.Y, w.y)
		if !centred || !near(g.Width*g.Height, w.area) || g.Score != w.score {
			t.Errorf("got %v, want %v", g, w)
		}
	}
}

func TestRegionsAgreeWithFloodFill(t *testing.T) {
	const side = 40
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		values := make([]float32, side*side)
		for i := range values {
			values[i] = random.Float32()
		}
		regions := Regions(values, side, 0.6)
		var flood func(x, y int) (sum, pixels float64)
		flood = func(x, y int) (sum, pixels float64) {
			if x < 0 || y < 0 || x >= side || y >= side || values[y*side+x] <= 0.6 {
				return 0, 0
			}
			sum, pixels, values[y*side+x] = float64(values[y*side+x]), 1, 0
			for i := range 9 {
				s, p := flood(x+i%3-1, y+i/3-1)
				sum, pixels = sum+s, pixels+p
			}
			return sum, pixels
		}
		var scores []float64
		for i := range values {
			if sum, pixels := flood(i%side, i/side); pixels > 0 {
				scores = append(scores, sum/pixels)
			}
		}
		if !slices.EqualFunc(regions, scores, func(r Region, score float64) bool { return near(r.Score, score) }) {
			t.Fatalf("got %d regions, want %d with the scores %v", len(regions), len(scores), scores)
		}
	}
}

func TestEncloseIsLeast(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		points := make([]Point, 3+random.IntN(30))
		for i := range points {
			points[i] = Point{100 * random.Float64(), 0}.plus(heading(25), 60*random.Float64())
		}
		b := enclose(points)
		for _, p := range points {
			d := p.plus(b.Center, -1)
			along, across := d.dot(b.Along), d.dot(b.Along.right())
			if math.Abs(along) > b.Width/2+1e-9 || math.Abs(across) > b.Height/2+1e-9 {
				t.Fatalf("%v is outside %v", p, b)
			}
		}
		for degrees := 0.0; degrees < 90; degrees += 0.25 {
			area := spanOf(points, heading(degrees)).size() * spanOf(points, heading(degrees+90)).size()
			if area < b.Width*b.Height-1e-9 {
				t.Fatalf("at %v° the area is %v, less than that of %v", degrees, area, b)
			}
		}
	}
}

func TestBox(t *testing.T) {
	b := Box{Point{50, 20}, Point{1, 0}, 30, 10}
	// Each side moves by 2 × 300 / 80.
	unclipped := b.Unclipped(2).Corners()
	if want := [4]Point{{27.5, 7.5}, {72.5, 7.5}, {72.5, 32.5}, {27.5, 32.5}}; unclipped != want {
		t.Errorf("unclipped: got %v, want %v", unclipped, want)
	}
	if got, want := b.Facing(heading(100)).Corners(), [4]Point{{65, 15}, {65, 25}, {35, 25}, {35, 15}}; got != want {
		t.Errorf("facing down: got %v, want %v", got, want)
	}
	frame := Box{Point{90, 50}, Point{1, 0}, 200, 100}
	if got, want := b.Within(frame, 100), (Box{Point{90, 40}, Point{1, 0}, 60, 20}); got != want {
		t.Errorf("within a frame: got %v, want %v", got, want)
	}
	for degrees, want := range map[float64]float64{10: 10, 170: -10, 268: 88, -85: 95} {
		if got := Axis([]Box{{Along: heading(degrees), Width: 1e9, Height: 1}, b}); !near(got.dot(heading(want)), 1) {
			t.Errorf("the axis of %v°: got %v", degrees, got)
		}
	}
}

// Interpolating or averaging a linear ramp gives its value at the pixel's middle.
func TestCropOfRamps(t *testing.T) {
	m := picture.RGB{Width: 100, Height: 80}
	for i := range m.Width * m.Height {
		m.Pix = append(m.Pix, byte(i%m.Width), byte(i/m.Width), 7)
	}
	page := NewPage(m)
	for _, used := range []int{5, 20, 64} {
		for _, degrees := range []float64{0, 33, 90, 200} {
			b := Box{Point{50, 40}, heading(degrees), 40, 24}
			c := Canvas{Levels{[3]float32{2, 1, 1}, [3]float32{1, 0, 0}, true}, make([]float32, 3*70*12), 70, 12, used}
			page.Crop(c, b, 0, 5)
			page.Crop(c, b, 5, 12)
			for i := range 70 * 12 {
				along := (float64(i%70) + 0.5) * 40 / float64(used)
				down := float64(i/70)*2 + 1
				p := b.Corners()[0].plus(b.Along, along).plus(b.Along.right(), down)
				want := [3]float64{15, p.Y - 0.5, p.X - 0.5}
				if i%70 >= used {
					want = [3]float64{}
				}
				for plane := range 3 {
					if got := float64(c.Data[plane*70*12+i]); math.Abs(got-want[plane]) > 1./256 {
						t.Fatalf("%d wide at %v°: pixel %d of plane %d is %v, want %v",
							used, degrees, i, plane, got, want[plane])
					}
				}
			}
		}
	}
}

func TestCropSeesPaperPastTheEdge(t *testing.T) {
	page := NewPage(picture.RGB{Width: 3, Height: 1, Pix: []byte{200, 0, 0, 10, 0, 0, 200, 0, 0}})
	c := Canvas{Levels{Scale: [3]float32{1}}, make([]float32, 3*7), 7, 1, 7}
	page.Crop(c, Box{Point{1.5, 0.5}, Point{1, 0}, 7, 1}, 0, 1)
	if want := []float32{200, 200, 200, 10, 200, 200, 200}; !slices.Equal(c.Data[:7], want) {
		t.Errorf("got %v, want %v", c.Data[:7], want)
	}
}

func TestOrder(t *testing.T) {
	// Each line is its left, top and width, in reading order, and is 10 high.
	for name, lines := range map[string][][3]float64{
		"nothing": {},
		"table": {
			{0, 2, 100}, {200, 0, 30},
			{0, 15, 90}, {200, 17, 30},
			{0, 30, 120}, {200, 30, 30},
			{0, 45, 90}, {200, 45, 30},
		},
		"chat": {{0, 0, 100}, {150, 20, 100}, {0, 40, 100}, {150, 60, 100}, {0, 80, 100}, {150, 100, 100}},
		"three columns between a title and a footer": {
			{50, 0, 250},
			{0, 20, 100}, {0, 32, 100}, {0, 44, 100}, {0, 56, 30},
			{120, 24, 100}, {120, 36, 100}, {120, 48, 100},
			{240, 20, 100}, {240, 32, 100}, {240, 44, 100},
			{0, 80, 340},
		},
	} {
		for _, degrees := range []float64{0, 12, -40, 90, 180, 265} {
			along, want := heading(degrees), rand.New(rand.NewPCG(5, 6)).Perm(len(lines))
			boxes := make([]Box, len(lines))
			for i, l := range lines {
				boxes[want[i]] = Box{Point{}.plus(along, l[0]+l[2]/2).plus(along.right(), l[1]+5), along, l[2], 10}
			}
			if got := Order(boxes); !slices.Equal(got, want) {
				t.Errorf("%s at %v°: got %v, want %v", name, degrees, got, want)
			}
		}
	}
}
