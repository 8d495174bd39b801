// Rewrite corrects an index with package manifest and leaves the transfer to
// go-containerregistry. It prints the digest that "winmirror copy" gives.
//
//	go run ./examples/rewrite SRC DST 20348=22000
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/winmirror/winmirror/manifest"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: rewrite SRC DST FROM=TO[,TO...]")
	}
	if err := rewrite(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func rewrite(src, dst, rule string) error {
	from, fromErr := name.ParseReference(src)
	to, toErr := name.ParseReference(dst)
	rules, ruleErr := manifest.ParseRules(rule)
	if err := errors.Join(fromErr, toErr, ruleErr); err != nil {
		return err
	}
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)

	source, err := remote.Index(from, login)
	if err != nil {
		return err
	}
	result, plan, err := manifest.Rewrite(source, manifest.Options{Map: rules, EmbedForeignLayers: true})
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(to, result, login); err != nil {
		return err
	}
	fmt.Println(plan.Digest)
	return nil
}
