package memory

import (
	"testing"
	"testing/fstest"
)

func TestGroupLimit(t *testing.T) {
	const self, v2, v1 = "proc/self/cgroup", "sys/fs/cgroup/", "sys/fs/cgroup/memory/"
	for name, c := range map[string]struct {
		files map[string]string
		want  uint64
	}{
		"none":      {nil, unlimited},
		"unlimited": {map[string]string{self: "0::/\n", v2 + "memory.max": "max\n"}, unlimited},
		"container": {map[string]string{self: "0::/\n", v2 + "memory.max": "512\n"}, 512},
		"service in a slice": {map[string]string{
			self:                                "0::/a.slice/b.service\n",
			v2 + "a.slice/b.service/memory.max": "900\n",
			v2 + "a.slice/memory.max":           "700\n",
			v2 + "c.slice/memory.max":           "1\n",
		}, 700},
		"version 1": {map[string]string{
			self:                           "5:cpu:/x\n4:memory:/y\n",
			v1 + "y/memory.limit_in_bytes": "300\n",
			v1 + "x/memory.limit_in_bytes": "1\n",
		}, 300},
		"version 1 container": {map[string]string{
			self:                         "4:memory:/docker/ab12\n",
			v1 + "memory.limit_in_bytes": "200\n",
		}, 200},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := groupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
