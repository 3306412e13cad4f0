package main

import (
	"context"
	"path"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// fetch returns the local path of a MODEL argument.
func fetch(cmd *cobra.Command, name string) (string, error) {
	bars := &downloadBars{cmd: cmd}
	defer bars.finish()
	finder := locate.Finder{Progress: bars.report}
	site, err := finder.Find(name)
	if err != nil {
		return "", err
	}
	return site.Model(cmd.Context())
}

// loadTask loads a model for a task, with the command's flags and with bars for its downloads.
func loadTask[Name, Task any](
	cmd *cobra.Command, flags *engineFlags, model Name, load func(context.Context, Name, ...task.Option) (Task, error),
) (Task, error) {
	bars := &downloadBars{cmd: cmd}
	defer bars.finish()
	return load(cmd.Context(), model, task.WithModelOptions(flags.options()...), task.WithProgress(bars.report))
}

// downloadBars shows downloads, one after another, if standard error is a terminal.
type downloadBars struct {
	cmd      *cobra.Command
	progress *mpb.Progress
	bar      *mpb.Bar
	current  hub.Ref
}

// leastShown is the size below which a download is over before a bar is seen.
const leastShown = 256 << 10

func (d *downloadBars) report(p hub.Progress) {
	if max(p.Done, p.Total) < leastShown {
		return
	}
	if d.progress == nil || p.Ref != d.current {
		d.finish()
		d.current = p.Ref
		d.progress = mpb.New(mpb.WithOutput(d.cmd.ErrOrStderr()), mpb.WithWidth(40))
		name := describe.Printable(path.Base(p.Ref.File))
		d.bar = d.progress.AddBar(0,
			mpb.PrependDecorators(decor.Name(name)),
			mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
	}
	d.bar.SetTotal(max(p.Total, p.Done), false)
	d.bar.SetCurrent(p.Done)
	if p.Done == p.Total {
		d.bar.SetTotal(p.Total, true)
	}
}

func (d *downloadBars) finish() {
	if d.progress != nil {
		d.bar.Abort(false) // does nothing to a bar that is complete
		d.progress.Wait()
		d.progress = nil
	}
}
