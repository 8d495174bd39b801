// Launch runs the script on its standard input and prints the result, both as JSON.
//
// It exists because Linux starts a child's ru_maxrss at the high-water mark of
// the process that spawned it. The benchmark holds registries and layers, and
// even a fresh copy of it is as large as the programs it measures. This program
// is a few MiB.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/winmirror/winmirror/e2e/cmd/bench/internal/script"
)

// timeout makes a client that hangs count as failed. It must leave time for the sync of 10,000 images.
const timeout = time.Hour

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "launch:", err)
		os.Exit(1)
	}
}

func run() error {
	var steps script.Script
	if err := json.NewDecoder(os.Stdin).Decode(&steps); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return json.NewEncoder(os.Stdout).Encode(steps.Run(ctx))
}
