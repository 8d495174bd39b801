package manifest

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
	"github.com/winmirror/winmirror/platform"
)

// AssembleOptions says how to assemble an index. The zero value only joins and
// orders the images.
type AssembleOptions struct {
	// Options rewrite the index in the same step. Under [platform.HostProcess]
	// isolation, the entries that are made for the images get no os.version.
	Options
	// Annotations are added to the index, which is then an OCI index.
	Annotations map[string]string
	// Names name the sources, by position, in the message of a conflict. They are optional.
	Names []string
}

// Assemble joins images and indexes into one index, ready for
// remote.WriteIndex. The result does not depend on their order.
//
//   - Indexes are flattened. An entry without a platform gets its config's.
//   - Where an architecture has several Windows images, those whose entries
//     have lost their os.version get it back.
//   - Other systems come first, by platform. Windows follows, the newest real
//     build first, because several runtimes take the first match. Clones and
//     attestations come last.
//   - The same digest for the same platform is listed once. Two different images
//     for one platform and build are refused with [CauseConflict], except that
//     an image of that build replaces a clone.
//   - The result is a Docker list if every child is Docker's, else an OCI index.
//
// One index alone is put in order, and keeps its media type, its annotations and
// its other fields.
func Assemble(images []Artifact, opts AssembleOptions) (v1.ImageIndex, *Plan, error) {
	store := newArtifactStore()
	sources := make([]Source, len(images))
	for i, image := range images {
		sources[i] = artifactSource{store, image}
	}
	r, _, err := assemble(sources, opts)
	if err != nil {
		return nil, nil, err
	}
	index, err := store.indexView(r.root)
	if err != nil {
		return nil, nil, err
	}
	return index, r.finalPlan(), nil
}

// Assembly is the result of [AssembleSources].
type Assembly struct {
	// Root is the index. A Node is New if none of the sources has it.
	Root *Node
	Plan *Plan
	// Origins gives the position of the source that has a manifest or a blob. It
	// covers all of Root, except the New manifests and the configs of new clones.
	Origins map[v1.Hash]int
}

// AssembleSources is [Assemble] for callers that move content themselves, as
// [RewriteSource] is for [Rewrite]. It serves package registry, and may change in any release.
func AssembleSources(sources []Source, opts AssembleOptions) (*Assembly, error) {
	r, inputs, err := assemble(sources, opts)
	if err != nil {
		return nil, err
	}
	origins := originsOf(inputs)
	isNew := func(digest v1.Hash) bool {
		_, found := origins[digest]
		return !found
	}
	root := exportTree(r.root, isNew)
	return &Assembly{root, r.finalPlan(), origins}, nil
}

// SourceError is a failure to read one of the sources of an assembly.
type SourceError struct {
	// Position counts from 0. The message counts from 1.
	Position int
	Err      error
}

func (e *SourceError) Error() string { return fmt.Sprintf("source %d: %v", e.Position+1, e.Err) }
func (e *SourceError) Unwrap() error { return e.Err }

// An input is one source of an assembly.
type input struct {
	loader *loader
	root   *entry
	// leaves are the entries below root at every depth, or root itself if it is an image.
	// An entry that had no platform has that of its config, if the config names one.
	leaves []*entry
}

func assemble(sources []Source, opts AssembleOptions) (*rewriter, []input, error) {
	if err := opts.Validate(); err != nil {
		return nil, nil, err
	}
	if len(sources) == 0 {
		return nil, nil, errors.New("there are no images to assemble")
	}
	if _, empty := opts.Annotations[""]; empty {
		return nil, nil, errors.New("an annotation has an empty key")
	}
	r := &rewriter{opts: opts.Options, assembling: true, soleImages: map[v1.Hash]bool{}}
	inputs := make([]input, len(sources))
	err := eachInput(inputs, func(i int, in *input) error { return in.read(sources[i], r) })
	if err != nil {
		return nil, nil, err
	}
	named := min(len(opts.Names), len(inputs))
	for i, name := range opts.Names[:named] {
		for _, e := range inputs[i].leaves {
			e.sourceName = name
		}
	}
	for _, in := range inputs {
		images := slices.DeleteFunc(slices.Clone(in.leaves), (*entry).isAttestation)
		if len(images) == 1 && images[0].node != nil {
			r.soleImages[images[0].node.config.Digest] = true
		}
	}
	first := inputs[0].root
	oneSource := !slices.ContainsFunc(inputs, func(in input) bool { return in.root.desc.Digest != first.desc.Digest })
	var base *node
	if oneSource && first.node.isIndex() {
		base = first.node
	}

	if r.root, err = join(inputs); err != nil {
		return nil, nil, err
	}
	if err := r.filter(); err != nil {
		return nil, nil, err
	}
	kept := map[*entry]bool{}
	r.root.walk(func(e *entry) { kept[e] = true })
	// The attestations that the filter kept have not been read yet.
	if err := eachInput(inputs, func(_ int, in *input) error { return in.readAll(kept) }); err != nil {
		return nil, nil, err
	}
	if err := r.restoreLabels(oneSource); err != nil {
		return nil, nil, err
	}
	if r.root, err = newIndex(base, arrange(r.root.node.entries), opts.Annotations); err != nil {
		return nil, nil, err
	}
	r.source = r.root
	if err := r.run(); err != nil {
		return nil, nil, err
	}
	r.warnAboutForeignLayers()
	if !oneSource || r.root.desc.Digest != first.desc.Digest {
		for _, c := range r.tree().belowRoot() {
			r.plan.Entries = append(r.plan.Entries, c.export())
		}
	}
	return r, inputs, nil
}

func eachInput(inputs []input, do func(int, *input) error) error {
	var group errgroup.Group
	group.SetLimit(maxReads)
	for i := range inputs {
		group.Go(func() error {
			if err := do(i, &inputs[i]); err != nil {
				return &SourceError{i, err}
			}
			return nil
		})
	}
	return group.Wait()
}

// read loads the entries of the source that r's filter may keep, and lists them in in.leaves.
func (in *input) read(source Source, r *rewriter) (err error) {
	in.loader = &loader{source: source, withConfigs: true}
	if in.root, err = in.loader.root(r.mayKeep); err != nil {
		return err
	}
	for _, c := range newChildTree(in.root).all {
		c.knownClone = c.isClone && c.config.original != ""
	}
	for _, e := range in.root.leaves() {
		hasPlatform := e.config != nil && e.config.platform.OS != "" && e.config.platform.Architecture != ""
		if e == in.root && !hasPlatform {
			return fmt.Errorf("%w: the manifest has no image config that names an OS and an architecture", ErrInvalid)
		}
		if e.desc.Platform == nil && hasPlatform {
			e, err = e.withPlatform()
			if err == nil && r.opts.Isolation == platform.HostProcess {
				e, err = e.edited(rawjson.Delete("platform", "os.version"))
			}
			if err != nil {
				return err
			}
		}
		in.leaves = append(in.leaves, e)
	}
	if len(in.leaves) == 0 {
		return fmt.Errorf("%w: the index lists no image", ErrInvalid)
	}
	return nil
}

// readAll loads the kept entries completely, and forgets the others.
func (in *input) readAll(kept map[*entry]bool) error {
	in.leaves = slices.DeleteFunc(in.leaves, func(e *entry) bool { return !kept[e] })
	return in.loader.loadEach(in.leaves, rootDepth+1, func(*entry) bool { return true })
}

// join lists the leaves of all inputs in a temporary index.
func join(inputs []input) (*entry, error) {
	var entries []*entry
	for _, in := range inputs {
		entries = append(entries, in.leaves...)
	}
	return newIndex(nil, originalsFirst(entries), nil)
}

// restoreLabels gives entries back the os.version that they have lost. buildx, for
// example, leaves it out when it makes an index for a single build.
//
// Two kinds of entry stay unlabelled, because both are typical of HostProcess images:
// the only image of an architecture, and the only unlabelled image of an architecture
// when there is only one source.
func (r *rewriter) restoreLabels(oneSource bool) error {
	if r.opts.Isolation == platform.HostProcess {
		return nil
	}
	tree := r.tree()
	labels := map[*entry]string{}
	for architecture := range tree.windows {
		images, unlabelled := map[v1.Hash]bool{}, map[v1.Hash]bool{}
		for _, c := range tree.where(architecture, func(c *child) bool { return !c.isClone }) {
			images[c.desc.Digest] = true
			if c.unlabelled() {
				unlabelled[c.desc.Digest] = true
			}
		}
		if len(images) < 2 || (oneSource && len(unlabelled) < 2) {
			continue
		}
		for _, c := range tree.where(architecture, func(c *child) bool { return !c.isClone && c.unlabelled() && c.real.Build != 0 }) {
			labels[c.entry] = c.realLabel()
			if unlabelled[c.desc.Digest] { // An image counts once, even if several entries list it.
				delete(unlabelled, c.desc.Digest)
				r.plan.Filled++
			}
		}
	}
	return r.relabel(labels)
}

// originsOf finds the first input that has each digest.
func originsOf(inputs []input) map[v1.Hash]int {
	origins, foreign := map[v1.Hash]int{}, map[v1.Hash]int{}
	for i, in := range slices.Backward(inputs) {
		origins[in.root.desc.Digest] = i
		seen := map[v1.Hash]bool{}
		record := func(e *entry) {
			origins[e.desc.Digest] = i
			if e.node == nil || e.node.isIndex() || seen[e.desc.Digest] {
				return
			}
			seen[e.desc.Digest] = true
			origins[e.node.config.Digest] = i
			for layer := range e.node.layers.all() {
				if staysForeign(layer) {
					foreign[layer.Digest] = i
				} else {
					origins[layer.Digest] = i
				}
			}
		}
		for _, e := range in.leaves {
			e.walk(record)
		}
	}
	// An input that stores a layer is preferred to one that has only its URLs.
	for digest, i := range foreign {
		if _, stored := origins[digest]; !stored {
			origins[digest] = i
		}
	}
	return origins
}
