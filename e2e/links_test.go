package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func TestLinksInTheManualHaveTargets(t *testing.T) {
	t.Parallel()
	for page, text := range manualPages(t) {
		for _, link := range relativeLink.FindAllStringSubmatch(string(text), -1) {
			target, anchor := text, link[2]
			if link[1] != "" {
				var err error
				if target, err = os.ReadFile(filepath.Join(filepath.Dir(page), link[1])); err != nil {
					t.Errorf("%s: %v", page, err)
				}
			}
			if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(target), -1), func(title []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: no heading for %s", page, link[0])
			}
		}
	}
}
