package nn

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// Batches writes rows of data to inputs, in an order that is shuffled anew for each
// epoch. The order depends on the seed and the epoch alone, so the number of a
// batch is a position in the data that a later process can go on from.
type Batches struct {
	data       map[*expr.Var]*tensor.Tensor
	rows, size int
	seed       int64
	// order is that of epoch.
	order []int
	epoch int
}

// NewBatches returns batches of size rows, where the last of an epoch has what is
// left. data gives each Input a host tensor, which is borrowed. All have one length.
func NewBatches(data map[*expr.Var]*tensor.Tensor, size int, seed int64) (*Batches, error) {
	if size < 1 {
		return nil, fmt.Errorf("the batch size is %d, want at least 1", size)
	}
	b := &Batches{data: maps.Clone(data), size: size, seed: seed}
	for v, t := range data {
		if err := checkData(v, t); err != nil {
			return nil, err
		}
		rows := t.Shape().At(0)
		if b.rows != 0 && b.rows != rows {
			return nil, fmt.Errorf("one tensor has %d rows, and another %d", min(b.rows, rows), max(b.rows, rows))
		}
		b.rows = rows
	}
	if b.rows == 0 {
		return nil, errors.New("there is no data")
	}
	return b, nil
}

func checkData(v *expr.Var, t *tensor.Tensor) error {
	if v == nil || t == nil {
		return errors.New("an input or its data is nil")
	}
	if t.Shape().Rank() == 0 || t.Shape().Size() == 0 || t.DType().Bits() < 8 || t.LoD() != nil {
		return fmt.Errorf("the data is %v, want rows of numbers in whole bytes, with no LoD", t.Meta())
	}
	if t.DType() != v.DType() || !agree(t.Shape().With(0, -1).Dims(), v) {
		return fmt.Errorf("rows of %v do not fit the input %v", t.Meta(), typeOf(v))
	}
	if t.Layout() != v.Layout() {
		return fmt.Errorf("the data %v is %v, but its input is %v", t.Meta(), t.Layout(), v.Layout())
	}
	return expr.Try(func() { t.Bytes() })
}

// PerEpoch returns how many batches take each row once.
func (b *Batches) PerEpoch() int { return (b.rows-1)/b.size + 1 }

// String describes all that the order depends on. Checkpoints hold it, so its wording never changes.
func (b *Batches) String() string {
	return fmt.Sprintf("%d rows in batches of %d with seed %d", b.rows, b.size, b.seed)
}

// Feed writes batch n to the inputs. Batches count from 0, through all epochs.
func (b *Batches) Feed(n int) error {
	_, err := b.FeedPart(n, 0, 1)
	return err
}

// FeedPart cuts batch n into parts whose lengths differ by at most one row, writes the one
// with some number, from 0, and returns its length. An empty part leaves the inputs alone.
func (b *Batches) FeedPart(n, part, parts int) (rows int, err error) {
	if n < 0 {
		return 0, fmt.Errorf("there is no batch %d", n)
	}
	if part < 0 || part >= parts {
		return 0, fmt.Errorf("there is no part %d of %d", part, parts)
	}
	if epoch := n / b.PerEpoch(); b.order == nil || epoch != b.epoch {
		source := rand.NewPCG(uint64(b.seed), uint64(epoch))
		b.order = rand.New(source).Perm(b.rows)
		b.epoch = epoch
	}
	chosen := b.order[n%b.PerEpoch()*b.size:]
	chosen = chosen[:min(b.size, len(chosen))]
	least, longer := len(chosen)/parts, len(chosen)%parts
	start := func(part int) int { return part*least + min(part, longer) }
	chosen = chosen[start(part):start(part+1)]
	if len(chosen) == 0 {
		return 0, nil
	}
	return len(chosen), b.write(chosen)
}

func (b *Batches) write(chosen []int) error {
	for v, t := range b.data {
		shape := t.Shape().With(0, len(chosen))
		if err := v.Resize(shape.Dims()...); err != nil {
			return err
		}
		from := t.Bytes()
		width := len(from) / b.rows
		copyRows := func(batch *tensor.Tensor) {
			to := batch.Bytes()
			for i, row := range chosen {
				copy(to[i*width:], from[row*width:][:width])
			}
		}
		if err := v.Update(copyRows); err != nil {
			return err
		}
	}
	return nil
}
