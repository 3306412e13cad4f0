package simd

import "math"

// Winograd's F(m×m, 3×3) computes an m×m tile of a convolution from an n×n
// patch d, n = m+2, as Aᵀ[(G·g·Gᵀ) ⊙ (Bᵀ·d·B)]A. F(2,3) interpolates at 0, ±1
// and ∞. F(4,3) does so at 0, ±√2, ±1/√2 and ∞, which round far better than
// the usual ±1 and ±2.

const maxPatch = 6

func patchSize(tile int) int {
	if tile != 2 && tile != 4 {
		panic("simd: a Winograd tile is 2 or 4")
	}
	return tile + 2
}

// WinogradFilter returns G, which has tile+2 rows. Point i*n+j of a 3×3 filter
// g is (G·g·Gᵀ)[i][j].
func WinogradFilter(tile int) [][3]float64 {
	if patchSize(tile) == 4 {
		return [][3]float64{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}
	}
	// The row of a point p is (1, p, p²) over Π(p − q), for the other points q.
	row := func(p, product float64) [3]float64 { return [3]float64{1 / product, p / product, p * p / product} }
	const a, b = math.Sqrt2, 1 / math.Sqrt2
	return [][3]float64{row(0, 1), row(a, 6), row(-a, 6), row(b, -1.5), row(-b, -1.5), {0, 0, 1}}
}

// WinogradInput transforms Tiles whole n×n patches of channels-last input,
// Tile pixels apart along a row. Point p = i*n+j of patch t goes to
// V[p*VPoint + t*VTile + channel].
type WinogradInput struct {
	Tile, Channels, Tiles int // Channels ≥ Lanes
	X                     []float32
	XPixel, XRow          int
	V                     []float32
	VTile, VPoint         int
}

// Run computes V.
func (k *WinogradInput) Run() {
	if k.Tiles <= 0 || k.Channels <= 0 {
		return
	}
	n := patchSize(k.Tile)
	_ = k.X[k.Channels-Lanes()] // the last vector must not start before the first
	reach(k.X, (n-1)*k.XRow+(k.Tiles*k.Tile+1)*k.XPixel, k.Channels)
	reach(k.V, (n*n-1)*k.VPoint+(k.Tiles-1)*k.VTile, k.Channels)
	if !k.vector() {
		k.portable()
	}
}

func (k *WinogradInput) portable() {
	n := k.Tile + 2
	for t := range k.Tiles {
		for ch := range k.Channels {
			x, v := k.X[t*k.Tile*k.XPixel+ch:], k.V[t*k.VTile+ch:]
			var half [maxPatch * maxPatch]float32
			for j := range n {
				spread(n, half[j:], n, x[j*k.XPixel:], k.XRow)
			}
			for i := range n {
				spread(n, v[i*n*k.VPoint:], k.VPoint, half[i*n:], 1)
			}
		}
	}
}

// spread sets v = Bᵀ·d, for n values that are vs and ds apart.
func spread(n int, v []float32, vs int, d []float32, ds int) {
	d0, d1, d2, d3 := d[0], d[ds], d[2*ds], d[3*ds]
	if n == 4 {
		v[0] = d0 - d2
		v[vs] = d1 + d2
		v[2*vs] = d2 - d1
		v[3*vs] = d3 - d1
		return
	}
	d4, d5 := d[4*ds], d[5*ds]
	v[0], v[5*vs] = d0+d4-2.5*d2, d1+d5-2.5*d3
	even, odd := d4-0.5*d2, (d3-0.5*d1)*math.Sqrt2
	v[vs], v[2*vs] = even+odd, even-odd
	even, odd = d4-2*d2, (d3-2*d1)*(1/math.Sqrt2)
	v[3*vs], v[4*vs] = even+odd, even-odd
}

// WinogradOutput turns the products M, laid out like WinogradInput's V, into
// Tiles whole Tile×Tile tiles along a row: Y = clamp(Aᵀ·M·A + Bias + Residual).
type WinogradOutput struct {
	Tile, Channels, Tiles int // Channels ≥ Lanes
	M                     []float32
	MTile, MPoint         int
	Bias, Residual        []float32 // Residual alone may be nil, and never overlaps Y
	RPixel, RRow          int
	Y                     []float32
	YPixel, YRow          int
	Clamp                 Clamp
}

// Run computes Y.
func (k *WinogradOutput) Run() {
	if k.Tiles <= 0 || k.Channels <= 0 {
		return
	}
	n, lastPixel := patchSize(k.Tile), k.Tiles*k.Tile-1
	_ = k.M[k.Channels-Lanes()] // the last vector must not start before the first
	reach(k.M, (n*n-1)*k.MPoint+(k.Tiles-1)*k.MTile, k.Channels)
	reach(k.Bias, 0, k.Channels)
	reachOptional(k.Residual, (k.Tile-1)*k.RRow+lastPixel*k.RPixel, k.Channels)
	reach(k.Y, (k.Tile-1)*k.YRow+lastPixel*k.YPixel, k.Channels)
	if !k.vector() {
		k.portable()
	}
}

func (k *WinogradOutput) portable() {
	n := k.Tile + 2
	for t := range k.Tiles {
		for ch := range k.Channels {
			var half [maxPatch * maxPatch]float32
			for j := range n {
				gather(n, half[j:], n, k.M[t*k.MTile+j*k.MPoint+ch:], n*k.MPoint)
			}
			for i := range k.Tile {
				var row [maxPatch]float32
				gather(n, row[:], 1, half[i*n:], 1)
				for j, v := range row[:k.Tile] {
					pixel := t*k.Tile + j
					v += k.Bias[ch]
					if k.Residual != nil {
						v += k.Residual[i*k.RRow+pixel*k.RPixel+ch]
					}
					k.Y[i*k.YRow+pixel*k.YPixel+ch] = k.Clamp.apply(v)
				}
			}
		}
	}
}

// gather sets y = Aᵀ·m, for n−2 and n values that are ys and ms apart.
func gather(n int, y []float32, ys int, m []float32, ms int) {
	sum, diff := m[ms]+m[2*ms], m[ms]-m[2*ms]
	if n == 4 {
		y[0], y[ys] = m[0]+sum, diff+m[3*ms]
		return
	}
	const a, b = math.Sqrt2, 1 / math.Sqrt2
	sumB, diffB := m[3*ms]+m[4*ms], m[3*ms]-m[4*ms]
	y[0], y[ys] = m[0]+sum+sumB, a*diff+b*diffB
	y[2*ys], y[3*ys] = 2*sum+0.5*sumB, m[5*ms]+2*a*diff+0.5*b*diffB
}
