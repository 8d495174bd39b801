package registry

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// findRepeats maps the position of each repeated job to that of its first
// occurrence. It fails if two jobs would write different things under one name.
// It contacts no registry.
func findRepeats(ctx context.Context, o *opener, jobs []task) (map[int]int, error) {
	type writer struct {
		position int
		source   Reference
	}
	repeated := map[int]int{}
	writers := map[Reference]writer{}
	for i, job := range jobs {
		source := job.Source.withDefaultTag()
		// A catalog knows the tag of an image that was named without one.
		if catalog := o.catalog(source); catalog != nil && source.tag == "" {
			if entry, err := catalog.Find(ctx, source.name(), source.digest); err == nil {
				source.tag = entry.Name.Tag
			}
		}
		target := job.Target.withTagOf(source)
		name := o.canonical(target)
		name.digest = v1.Hash{}
		if target.tag == "" {
			name.digest = source.digest // pushes by digest cannot collide, only repeat
		}

		first, taken := writers[name]
		if !taken {
			writers[name] = writer{i, source}
			continue
		}
		switch {
		case o.canonical(first.source) == o.canonical(source) && sameRules(jobs[first.position], job):
			repeated[i] = first.position
		case target.tag == "":
		case source.hasDigest() && source.digest == first.source.digest && sameRules(jobs[first.position], job):
			// One image under two names. Each may have signatures of its own.
		default:
			return nil, &ConflictError{First: first.position, Second: i, Target: target, Sources: [2]Reference{first.source, source}}
		}
	}
	return repeated, nil
}

// sameRules reports whether two jobs ask the same of their source.
func sameRules(a, b task) bool {
	lists := func(job task) []string {
		o := job.Rewrite
		return slices.Concat(asSet(o.Platforms), asSet(o.Map), asSet(o.Hosts))
	}
	rest := func(job task) manifest.Options {
		job.Rewrite.Platforms, job.Rewrite.Map, job.Rewrite.Hosts = nil, nil, nil
		return job.Rewrite
	}
	sameTransfer := a.Referrers == b.Referrers && a.Overwrite == b.Overwrite && a.SkipForeignLayers == b.SkipForeignLayers
	return sameTransfer && a.Target.digest == b.Target.digest && slices.Equal(lists(a), lists(b)) && reflect.DeepEqual(rest(a), rest(b))
}

func asSet[T any](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprintf("%#v", item)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
