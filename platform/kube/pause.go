package kube

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/platform"
)

// Pause is a node's pause image. Kubernetes does not report it, so it comes
// from the first [PauseOrigin] that has one.
type Pause struct {
	// Image is empty where nothing names one.
	Image  string
	Origin PauseOrigin
}

// PauseOrigin says where the name of a pause image came from.
type PauseOrigin string

// The origins, from the most trusted to the least.
const (
	// PauseGiven is Options.PauseImage.
	PauseGiven PauseOrigin = "given"
	// PauseEvent is the image that the node failed to pull, from a FailedCreatePodSandBox event.
	PauseEvent PauseOrigin = "event"
	// PauseNodeArgs is the pause-image setting of RKE2 or K3s, from the node's annotations.
	PauseNodeArgs PauseOrigin = "node-args"
	// PauseNodeImages is a pause image in the node's status.images.
	PauseNodeImages PauseOrigin = "node-images"
	// PauseDefault is the default of the node's release of RKE2, K3s, EKS, AKS or containerd.
	PauseDefault PauseOrigin = "default"
)

// pauseClues is what a cluster says about the pause image of one node.
type pauseClues struct {
	install
	fromEvent string
	pulled    []string // from status.images
}

var pauseName = regexp.MustCompile(`(?:^|/)(?:mirrored-)?pause(?:-windows|-win|-amd64)?(?::([\w.-]+))?(?:@.*)?$`)

func (doc nodeJSON) pauseClues() pauseClues {
	clues := pauseClues{install: doc.install()}
	for _, image := range doc.Status.Images {
		for _, name := range image.Names {
			if strings.Contains(name, "pause") && pauseName.MatchString(name) {
				clues.pulled = append(clues.pulled, name)
			}
		}
	}
	return clues
}

func (c pauseClues) resolve(given string, host platform.Host) Pause {
	fallback := c.defaultOn(host)
	pulled := c.plausible(fallback)
	switch {
	case given != "":
		return Pause{given, PauseGiven}
	case c.fromEvent != "":
		return Pause{c.fromEvent, PauseEvent}
	case c.pauseImage != "":
		return Pause{c.pauseImage, PauseNodeArgs}
	case len(pulled) > 0:
		// A node keeps earlier pause images, and also lists each by digest. Prefer the default, and then the highest tag.
		if at := slices.IndexFunc(pulled, isImage(fallback)); at >= 0 {
			return Pause{pulled[at], PauseNodeImages}
		}
		return Pause{slices.MaxFunc(pulled, compareTags), PauseNodeImages}
	case fallback != "":
		return Pause{fallback, PauseDefault}
	}
	return Pause{}
}

// plausible returns the pulled images that may be the node's pause image. A node that cannot pull its pause
// image may still list another one, from its previous release or from a pod. So if the node's settings show
// that it uses the default image, only that image and its later versions count.
func (c pauseClues) plausible(fallback string) []string {
	if !c.hasSettings || fallback == "" {
		return c.pulled
	}
	repository := func(image string) string {
		name, _, _ := strings.Cut(path.Base(image), ":")
		return name
	}
	return slices.DeleteFunc(slices.Clone(c.pulled), func(name string) bool {
		otherRegistry := c.defaultRegistry != "" && !strings.HasPrefix(name, c.defaultRegistry+"/")
		otherRepository := !strings.Contains(name, "rancher/"+repository(fallback)+":")
		return otherRegistry || otherRepository || compareTags(name, fallback) < 0
	})
}

// defaultOn returns the default pause image. If the host may run several releases
// of containerd, the result is the default of the newest release.
func (c pauseClues) defaultOn(host platform.Host) string {
	if image := pauseimage.Default(string(c.distribution), c.release); image != "" {
		return path.Join(c.defaultRegistry, image)
	}
	runtimes := host.Runtimes
	if len(runtimes) == 0 && host.Node == "" {
		runtimes = platform.Runtimes()
	}
	image := ""
	for _, runtime := range runtimes {
		product, release, _ := strings.Cut(runtime.String(), ":")
		image = cmp.Or(pauseimage.Default(product, release), image)
	}
	return image
}

// withoutDefault forgets that the host used containerd's default, which an upgrade replaces.
func (c pauseClues) withoutDefault(host platform.Host) pauseClues {
	isDefault := isImage(c.defaultOn(host))
	if c.distribution == "" && (isDefault(c.fromEvent) || slices.ContainsFunc(c.pulled, isDefault)) {
		c.fromEvent, c.pulled = "", nil
	}
	return c
}

func isImage(image string) func(string) bool {
	return func(name string) bool { return name != "" && (name == image || name == "docker.io/"+image) }
}

// compareTags orders names by the version in their tag. A tag that is not a version
// is lower than any version, and a name without a tag is lowest.
func compareTags(a, b string) int {
	components := func(name string) []uint {
		tag := pauseName.FindStringSubmatch(name)[1]
		if parsed, err := version.ParseGeneric(tag); err == nil {
			return parsed.Components()
		}
		if tag == "" {
			return nil
		}
		return []uint{0}
	}
	return slices.Compare(components(a), components(b))
}
