package serve

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/flight"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

const (
	maxResults = 20_000
	maxOrigins = 20_000
)

// A corrector applies the rules to images. It keeps its decisions in memory only,
// so a restart with other rules or another release decides again.
type corrector struct {
	isolations isolations
	manifests  *manifests
	metrics    *metrics

	current atomic.Pointer[ruleSet]
	locks   flight.Locks[string]
	// origins says from which upstream image each kept file was made, by REPOSITORY@DIGEST. The
	// storage records that too, for replicas and restarts, but loses it when the folder is emptied.
	origins *lru.Cache[string, v1.Hash]
}

func newCorrector(opts Options, manifests *manifests, m *metrics) *corrector {
	c := &corrector{manifests: manifests, metrics: m, origins: newLRU[string, v1.Hash](maxOrigins)}
	// The options have been validated.
	c.isolations, _ = newIsolations(opts.Isolations, opts.Upstreams)
	_ = c.setRules(opts.Rewrite)
	return c
}

// A ruleSet is rules with the results that they have given.
type ruleSet struct {
	rules manifest.Options
	// The keys are the sources, as REPOSITORY@DIGEST.
	results *lru.Cache[string, result]
}

// A result is what the rules made of one image.
type result struct {
	// digest is that of the manifest to serve.
	digest v1.Hash
	// kept are the files that exist nowhere else.
	kept []keptFile
}

// setRules makes the next pull of each tag use these rules.
func (c *corrector) setRules(rules manifest.Options) error {
	if err := c.isolations.validate(rules); err != nil {
		return err
	}
	if old := c.current.Load(); old == nil || !reflect.DeepEqual(old.rules, rules) {
		c.current.Store(&ruleSet{rules: rules, results: newLRU[string, result](maxResults)})
	}
	return nil
}

// correct returns the manifest to serve for a tag whose digest at the upstream is
// source. Before it returns a corrected manifest, it stores every part that the upstream lacks.
func (c *corrector) correct(ctx context.Context, repo repository, source v1.Hash) (v1.Descriptor, origin, error) {
	set := c.current.Load()
	key := repo.at(source)
	if served := set.recall(repo, source); served != nil {
		return *served, fromStorage, nil
	}
	unlock, err := c.locks.Lock(ctx, key)
	if err != nil {
		return v1.Descriptor{}, "", err
	}
	defer unlock()
	// Another request may have corrected the image while this one waited for the lock.
	if served := set.recall(repo, source); served != nil {
		return *served, fromUpstream, nil
	}
	served, from, err := c.manifests.get(ctx, repo, source)
	if err != nil {
		return served, from, err
	}
	if known, _ := set.results.Get(key); known.digest == source {
		// These rules leave the image as it is. Only its stored copy was missing.
		return served, from, nil
	}

	rules := c.isolations.rulesFor(repo.String(), set.rules)
	d, err := decide(served, c.manifests.image(ctx, repo, served), rules)
	if err != nil {
		return v1.Descriptor{}, "", err
	}
	var kept []keptFile
	if d.root != nil {
		served = withData(d.root)
		kept, err = keep(repo.records, source, d.root)
		if err != nil {
			return v1.Descriptor{}, "", err
		}
	}
	set.results.Add(key, result{served.Digest, kept})
	for _, file := range kept {
		c.origins.Add(repo.at(file.digest), source)
	}
	c.metrics.images.WithLabelValues(string(d.outcome)).Inc()
	d.report(c.manifests.log.WithField("image", key))
	return served, from, nil
}

// recall returns the manifest of an earlier result. It returns nil if there is none, or if the storage has lost a part of it.
func (set *ruleSet) recall(repo repository, source v1.Hash) *v1.Descriptor {
	known, ok := set.results.Get(repo.at(source))
	isLost := func(file keptFile) bool { return repo.records.Lost(file.kind, file.digest) }
	if !ok || slices.ContainsFunc(known.kept, isLost) {
		return nil
	}
	// A damaged record gives nil, so that the caller corrects the image again.
	stored, _ := repo.records.Descriptor(storage.Manifest, known.digest)
	return stored
}

// restore makes a file of a corrected image again, if it is lost or damaged.
// It does nothing for content of the upstream, or of an image that other rules have made.
func (c *corrector) restore(ctx context.Context, repo repository, file keptFile) error {
	source, ok := c.origins.Get(repo.at(file.digest))
	if !ok {
		source = repo.records.Origin(file.digest)
	}
	if source == (v1.Hash{}) {
		return nil
	}
	if stored, _ := repo.records.Descriptor(file.kind, file.digest); stored != nil {
		return nil
	}
	// Forget the result that has this file. Otherwise correct would not write a damaged file again.
	results := c.current.Load().results
	if known, _ := results.Get(repo.at(source)); slices.Contains(known.kept, file) {
		results.Remove(repo.at(source))
	}
	_, _, err := c.correct(ctx, repo, source)
	return err
}

// forget makes the next pull of each tag store its image again.
func (c *corrector) forget() { c.current.Load().results.Purge() }
