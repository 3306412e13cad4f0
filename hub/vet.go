package hub

import (
	"context"
	"io"
	"net/http"
)

// vetRemote shows a file to the client's vet, if it has one, unless the contents are cached under another name.
func (c *Client) vetRemote(ctx context.Context, rev *revision, file string, remote remoteFile) error {
	if c.vet == nil || isFile(rev.cache.path("blobs", remote.etag)) {
		return nil
	}
	start := &preview{ctx: ctx, client: c, address: c.fileURL(rev.repo, remote.commit, file)}
	defer start.close()
	return c.vet(start, remote.size)
}

// A preview is the contents of a file on the hub, which are asked for only if they are read.
type preview struct {
	ctx     context.Context
	client  *Client
	address string
	body    io.ReadCloser
}

func (p *preview) Read(dst []byte) (int, error) {
	if p.body == nil {
		response, err := p.client.send(p.ctx, patience{silence: p.client.stallTimeout}, http.MethodGet, p.address, 0)
		if err != nil {
			return 0, err
		}
		if response.StatusCode != http.StatusOK {
			defer response.Body.Close()
			return 0, statusError(response)
		}
		p.body = response.Body
	}
	return p.body.Read(dst)
}

func (p *preview) close() {
	if p.body != nil {
		_ = p.body.Close() // it was only read
	}
}
