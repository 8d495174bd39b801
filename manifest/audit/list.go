package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/platform/kube"
)

// List returns the full name of every image that a Windows node may have to pull, pause images
// included, in order. It leaves out the images that exist only on the nodes. To find those, it asks
// Options.Read for the images that the nodes already have, and for no others.
//
// unknown has an error for each image whose name is not known. The list is then incomplete.
func List(ctx context.Context, inventory kube.Inventory, opts Options) (names []string, unknown []error) {
	a := newAuditor(inventory, opts)
	// pulled has a key for each image. The value is true if some node has to pull the image.
	pulled := map[*image]bool{}
	for _, group := range a.groups {
		switch {
		case group.pause.Image == "":
			unknown = append(unknown, fmt.Errorf("the pause image of node %s is not known", group.nodes[0].Name))
		case !pauseimage.IsBuiltIn(group.pause.Image):
			img := a.image(group.pause.Image)
			pulled[img] = pulled[img] || !group.hasPause
		}
	}
	for _, w := range inventory.Workloads {
		if w.UnknownKind || w.MissingClass != "" || (w.WantsWindows && len(w.Nodes) == 0) {
			unknown = append(unknown, fmt.Errorf("%s: %s", w, doubtsAbout(w)[0]))
		}
		for _, c := range w.Containers {
			switch {
			case len(c.Nodes) == 0 || isLinuxPod(w):
				// No Windows node pulls this image.
			case c.Unversioned:
				unknown = append(unknown, fmt.Errorf("%s: %s", w, unversionedReason))
			case c.PullPolicy != corev1.PullNever || !a.allHave(c):
				img := a.image(c.Image)
				mustPull := c.PullPolicy != corev1.PullIfNotPresent || !a.allHave(c)
				pulled[img] = pulled[img] || mustPull
			}
		}
	}

	a.forEachImage(func(img *image) {
		if mustPull, used := pulled[img]; used && !mustPull {
			_, err := opts.Read(ctx, img.name)
			img.missing = errors.Is(err, ErrNotFound)
		}
	})
	for img := range pulled {
		if img.err != nil {
			unknown = append(unknown, fmt.Errorf("%q is not the name of an image: %w", img.written, img.err))
		} else if !img.missing {
			names = append(names, img.name)
		}
	}
	slices.Sort(names)
	return names, unknown
}
