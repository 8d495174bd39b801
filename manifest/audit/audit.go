package audit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// Reader opens one image by its full name, such as docker.io/library/nginx:latest.
// It is called at most once for each image, from several goroutines.
//
// A source that answers from a cache should have the method Confirm(v1.Descriptor) error.
// [Run] calls it for each child that a node picks, to find a child that the registry has lost.
type Reader func(ctx context.Context, name string) (manifest.Source, error)

// A [Reader] wraps these errors to say why it could not open an image. [Run] tests for them with [errors.Is].
var (
	// ErrNotFound means that the registry itself says that it has no such image.
	ErrNotFound = errors.New("the image does not exist")
	// ErrUnreachable means that no registry answered.
	ErrUnreachable = errors.New("the registry cannot be reached")
)

// Options says how [Run] reads and judges images.
type Options struct {
	// Read reads an image from the registry that it names.
	Read Reader
	// ReadMirror, if set, reads the image that the nodes get. If it returns [ErrNotFound], the nodes get
	// the image that Read returns. The correction of a tag always starts from the image that Read returns.
	ReadMirror Reader
	// MirrorHasPrefix says that the mirror keeps its images under a path. Docker cannot use such a mirror.
	MirrorHasPrefix bool

	// Exceptions are findings that are known and accepted.
	Exceptions []Exception
	// MaxBaseAge, if set, limits the time since an image's Windows was patched. An older image is an [OldBase].
	MaxBaseAge time.Duration
	// Now is the time against which dates are judged. Zero means the current time.
	Now time.Time
	// ListCurrent adds the images that are right in the mirror to Report.Corrections. That needs more reads.
	ListCurrent bool

	// Concurrency is the most images that are read at once. Zero means one.
	Concurrency int
	// Done, if set, is called after each image, from several goroutines.
	Done func()
}

// Images returns the names that [Run] will read, each with the workloads that
// pull it. Images that never reach a Windows node are not among them.
func Images(inventory kube.Inventory) map[string][]*kube.Workload {
	names := map[string][]*kube.Workload{}
	for name, img := range newAuditor(inventory, Options{}).images {
		if img.err == nil {
			names[name] = img.workloads
		}
	}
	return names
}

// Run judges each workload on the Windows nodes that it may land on, under its
// own isolation and together with each node's pause image. If ctx ends, the
// images that were not read yet are [Unreadable].
func Run(ctx context.Context, inventory kube.Inventory, opts Options) *Report {
	a := newAuditor(inventory, opts)
	a.forEachImage(func(img *image) {
		img.err = a.read(ctx, img)
	})
	return a.report(inventory)
}

type auditor struct {
	*nodeIndex
	opts      Options
	images    map[string]*image // by full name
	spellings map[string]*image // by the name as written
	idle      []*kube.Node      // the nodes on which no workload may land
	sources   *sharedSources
}

// newAuditor works out which machines need each image, and under which isolation.
func newAuditor(inventory kube.Inventory, opts Options) *auditor {
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	a := &auditor{
		nodeIndex: newNodeIndex(inventory.Nodes),
		opts:      opts,
		images:    map[string]*image{},
		spellings: map[string]*image{},
		sources:   newSharedSources(),
	}
	used := map[listID][]*kube.Node{}
	for _, w := range inventory.Workloads {
		for _, pods := range append([]*kube.Workload{w}, w.StuckPods...) {
			if !isLinuxPod(pods) {
				used[idOf(pods.Nodes)] = pods.Nodes
				a.requireImagesOf(pods)
			}
		}
	}
	busy := nodeSet(used)
	a.idle = slices.DeleteFunc(slices.Clone(inventory.Nodes), func(node *kube.Node) bool { return busy[node] })
	for _, group := range a.groupsOf(a.idle) {
		a.requirePause(nil, platform.Process, group)
	}
	return a
}

func (a *auditor) requireImagesOf(w *kube.Workload) {
	for _, group := range a.groupsOf(w.Nodes) {
		a.requirePause(w, w.Isolation, group)
	}
	for _, c := range w.Containers {
		if c.Unversioned || c.PullPolicy == corev1.PullNever {
			continue
		}
		for _, group := range a.groupsOf(c.Nodes) {
			a.require(a.image(c.Image), w, isolationOf(w, c), group)
		}
	}
}

func (a *auditor) requirePause(w *kube.Workload, isolation platform.Isolation, group *nodeGroup) {
	if group.pause.Image != "" && !pauseimage.IsBuiltIn(group.pause.Image) {
		a.require(a.image(group.pause.Image), w, isolation, group)
	}
}

func (a *auditor) require(img *image, w *kube.Workload, isolation platform.Isolation, group *nodeGroup) {
	for _, m := range group.machines {
		img.needs[need{isolation, m}] = true
	}
	for _, m := range group.laterMachines {
		img.laterNeeds[need{isolation, m}] = true
	}
	if isolation == platform.Process && !slices.Contains(img.isolatedOn, group) {
		img.isolatedOn = append(img.isolatedOn, group)
	}
	img.bypassed = img.bypassed || a.bypassesMirror(group, img)
	img.workloads = appendWorkload(img.workloads, w)
}

// appendWorkload adds w to a list, unless w is nil or is already there. Workloads
// are handled one after another, so only the last item can be w.
func appendWorkload(list []*kube.Workload, w *kube.Workload) []*kube.Workload {
	if w == nil || (len(list) > 0 && list[len(list)-1] == w) {
		return list
	}
	return append(list, w)
}

// bypassesMirror reports whether the nodes pull an image from its own registry in spite of the mirror.
// Docker uses a mirror only for Docker Hub, and it requests the wrong path if the mirror has a prefix.
func (a *auditor) bypassesMirror(group *nodeGroup, img *image) bool {
	return a.opts.ReadMirror != nil && group.docker && (img.registry != "docker.io" || a.opts.MirrorHasPrefix)
}

// isolationOf returns the isolation under which to judge an image. A volume is only
// pulled. So it is judged like a HostProcess image, which starts wherever it is pulled.
func isolationOf(w *kube.Workload, c kube.Container) platform.Isolation {
	if c.Volume {
		return platform.HostProcess
	}
	return w.Isolation
}

// image returns the one image that all spellings of a name share.
func (a *auditor) image(written string) *image {
	if img := a.spellings[written]; img != nil {
		return img
	}
	img := &image{name: written, written: written, needs: map[need]bool{}, laterNeeds: map[need]bool{}}
	named, err := reference.ParseNormalizedNamed(written)
	img.err = err
	if err == nil {
		img.name = reference.TagNameOnly(named).String()
		img.repository = named.Name()
		img.registry = reference.Domain(named)
		_, img.pinned = named.(reference.Digested)
	}
	if a.images[img.name] == nil {
		a.images[img.name] = img
	}
	a.spellings[written] = a.images[img.name]
	return a.spellings[written]
}

// sortedImages returns the images in the order of their names.
func (a *auditor) sortedImages() []*image {
	images := make([]*image, 0, len(a.images))
	for _, name := range slices.Sorted(maps.Keys(a.images)) {
		images = append(images, a.images[name])
	}
	return images
}

// forEachImage calls do, concurrently, for each image that has a valid name.
func (a *auditor) forEachImage(do func(*image)) {
	var group errgroup.Group
	group.SetLimit(max(a.opts.Concurrency, 1))
	// In sorted order, the tags of a repository are read together and can share their reads.
	for _, img := range a.sortedImages() {
		if img.err != nil {
			continue
		}
		group.Go(func() error {
			do(img)
			if a.opts.Done != nil {
				a.opts.Done()
			}
			return nil
		})
	}
	_ = group.Wait() // do stores each error in its image
}
