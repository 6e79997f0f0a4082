// Package file reads capacity from YAML or JSON: a snapshot that a person wrote
// or [Marshal] saved, or an inventory of Reserved Instances (RIs).
//
//	region: us-west-2
//	running:
//	  - {instanceType: c5.xlarge, zone: us-west-2a, count: 2}
//	reservedInstances:
//	  - {instanceType: c5.xlarge, zone: us-west-2a, count: 5}
//	savingsPlans:
//	  - {kind: compute, utilizationPercent: 87.5, remainingDollarsPerHour: 12.5}
//
// A list that is left out is not known; an empty one, [], says that there are
// none. A file with no asOf is as of its reading. docs/files.md has every key.
package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/yamldoc"
	"github.com/karve/karve/source"
)

// maxFileMiB is about twice what 500,000 instances take, listed one by one in indented JSON.
const maxFileMiB = 256

var errChanging = errors.New("the file changed while it was read; write it under another name, then rename it")

// Source reads a file again on each call, so the file may be replaced while it
// is in use. A pipe such as /dev/stdin is read once, and keeps that reading's date.
type Source struct {
	path  string
	parse func(data []byte, now time.Time) (capacity.Snapshot, error)
	// turn lets one read run at a time, so that reads which hang do not pile up. It guards piped.
	turn  chan struct{}
	piped *contents
}

type contents struct {
	data []byte
	at   time.Time
	err  error
}

// New returns a source that reads the snapshot file at path.
func New(path string) *Source {
	return &Source{path: path, parse: parseSnapshot, turn: make(chan struct{}, 1)}
}

// NewInventory returns a source that knows RIs and nothing else, for
// [source.WithReservedInstances]. The file is a snapshot file, or what
// "aws ec2 describe-reserved-instances" prints as JSON or YAML.
//
// RIs that name no region or account get the ones given here. The command's
// output names neither, so region must be the one that it was run for. The
// account may be empty.
func NewInventory(path, region, account string) *Source {
	s := New(path)
	s.parse = func(data []byte, now time.Time) (capacity.Snapshot, error) {
		return parseInventory(data, now, owner{region, account})
	}
	return s
}

// Snapshot reads the file. An error wraps [source.ErrNoData] if the file is
// empty, [source.ErrMisconfigured] if it is missing, forbidden, malformed or too
// large, and [source.ErrUnavailable] if reading failed in a way that may pass.
func (s *Source) Snapshot(ctx context.Context) (capacity.Snapshot, error) {
	if s == nil || s.path == "" {
		return capacity.Snapshot{}, fmt.Errorf("%w: no file is named", source.ErrMisconfigured)
	}
	type result struct {
		snapshot capacity.Snapshot
		err      error
	}
	// Neither opening a pipe nor parsing can be interrupted, so they run aside.
	done := make(chan result, 1)
	for turn := s.turn; ctx.Err() == nil; {
		select {
		case turn <- struct{}{}:
			turn = nil
			go func() {
				snapshot, err := s.load()
				<-s.turn
				done <- result{snapshot, err}
			}()
		case r := <-done:
			return r.snapshot, r.err
		case <-ctx.Done():
		}
	}
	return capacity.Snapshot{}, fmt.Errorf("%w: %s: %w", source.ErrUnavailable, s.path, ctx.Err())
}

func (s *Source) load() (capacity.Snapshot, error) {
	c := s.read()
	// While a ConfigMap's files are swapped, a path can briefly lead nowhere.
	for retries := 3; retries > 0 && (errors.Is(c.err, fs.ErrNotExist) || errors.Is(c.err, errChanging)); retries-- {
		time.Sleep(5 * time.Millisecond)
		c = s.read()
	}
	if c.err != nil {
		return capacity.Snapshot{}, c.err
	}
	snapshot, err := s.parse(c.data, c.at)
	if err != nil {
		return capacity.Snapshot{}, fmt.Errorf("%w: %s: %w", classOf(err), s.path, err)
	}
	return snapshot, nil
}

func (s *Source) read() contents {
	if s.piped != nil {
		return *s.piped
	}
	failed := func(class, err error) contents {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return contents{err: fmt.Errorf("%w: %s: %w", class, s.path, err)}
	}
	f, err := os.Open(s.path)
	if err != nil {
		return failed(source.ErrMisconfigured, err)
	}
	defer f.Close()
	before, err := f.Stat()
	if err != nil {
		return failed(source.ErrUnavailable, err)
	}
	if before.IsDir() {
		return failed(source.ErrMisconfigured, errors.New("this is a directory; name a file in it"))
	}
	if err := yamldoc.CheckSize(before.Size(), maxFileMiB); err != nil {
		return failed(source.ErrMisconfigured, err)
	}

	data := bytes.NewBuffer(make([]byte, 0, before.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(f, maxFileMiB<<20+1))
	c := contents{data: data.Bytes(), at: time.Now()}
	if err != nil {
		c = failed(source.ErrUnavailable, err)
	} else if err := yamldoc.CheckSize(int64(data.Len()), maxFileMiB); err != nil {
		c = failed(source.ErrMisconfigured, err)
	}
	if !before.Mode().IsRegular() {
		s.piped = &c
	} else if after, err := f.Stat(); err == nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		return failed(source.ErrUnavailable, errChanging)
	}
	return c
}
