package cuda

import (
	"encoding/binary"
	"testing"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/backend/gpu/driver/drivertest"
)

func TestGraphs(t *testing.T) { checkGraphs(t, open(t, drivertest.Index(t, "cuda"))) }

// checkGraphs records x·2 and then x·3. Each launch also adds the size of its group.
func checkGraphs(t *testing.T, d driver.Device) {
	k, err := load(t, d)
	must(t, err)
	x := allocate(t, d, 4)
	must(t, d.Write(x, 0, []byte{1, 0, 0, 0}))
	var launches []*driver.Launch
	for _, scale := range []uint32{2, 3} {
		args, _ := binary.Append(nil, binary.LittleEndian, []uint32{1, scale, 0})
		launches = append(launches, &driver.Launch{Kernel: k, Groups: 1, Buffers: []driver.Memory{x, x}, Args: args})
	}
	recorder := d.(driver.Recorder)
	g, err := recorder.Record(launches)
	must(t, err)
	clear(launches[0].Args) // the graph has a copy
	want := uint32(1)
	for range 3 {
		got := make([]byte, 4)
		must(t, d.Read(got, x, 0))
		if binary.LittleEndian.Uint32(got) != want {
			t.Fatalf("got %v, want %d", got, want)
		}
		must(t, recorder.Replay(g))
		want = (want*2+driver.GroupSize)*3 + driver.GroupSize
	}
	must(t, recorder.Forget(g))
	wantError(t, recorder.Forget(g), "not recorded")

	launches[1].Groups = -1
	_, err = recorder.Record(launches)
	wantError(t, err, "groups")
	_, err = recorder.Record(launches[:1]) // Close frees this one
	must(t, err)
}
