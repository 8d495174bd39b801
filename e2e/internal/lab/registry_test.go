package lab

import (
	"net/http"
	"net/http/httptrace"
	"testing"
)

func TestClosingOneRegistryLeavesTheConnectionsToAnotherOpen(t *testing.T) {
	kept := StartInMemory(Options{})
	defer kept.Close()
	var reused bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused }}
	ping := func() {
		req, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodHead, "http://"+kept.Direct+"/v2/", nil)
		if err != nil {
			t.Fatal(err)
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	ping()
	StartInMemory(Options{}).Close()
	ping()
	if !reused {
		t.Error("the connection was closed")
	}
}
