// Package manifest corrects an image index so that Windows hosts can pull it,
// and predicts whether they will be able to start it.
//
// A runtime picks a Windows child by its os.version label. Windows 11 can run
// a Server 2022 image, but many runtimes will not pick one. [Rewrite] adds
// clones: children that share the original's layers and carry the label that
// the host looks for.
//
//	source, _ := remote.Index(from)
//	hosts, _ := platform.ParseHosts("win11")
//	result, plan, err := manifest.Rewrite(source, manifest.Options{Hosts: hosts})
//	_ = remote.WriteIndex(to, result)
//
// A rewrite normally only adds. Existing entries keep their order, their digests
// and every field, unknown ones too. They change only if [Options] asks to filter,
// label or embed, or if a clone is older than its original.
//
// The result depends on the source and the options alone, and a rewrite of the
// result changes nothing. A relabel that would only turn a pull error into a
// start error is refused with a [*RefusedError].
//
// [Check] says which child each host picks and whether it starts. [Inspect]
// lists the children. [Assemble] joins images into a new index, in the order that
// Windows runtimes need.
//
// The package opens no socket and no file. It reads from the values that
// it is given, from several goroutines at once, and never reads a layer.
package manifest
