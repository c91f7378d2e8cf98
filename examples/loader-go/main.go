// Command loader-go saves each leased range as a file in a folder, then
// acknowledges it. A range that comes again replaces its own file, so a crash
// loses and doubles nothing. It needs only the standard library.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

var errRefused = errors.New("refused")

type lease struct {
	receipt, name string
	events        []byte
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: loader-go FOLDER")
	}
	host, _ := os.Hostname()
	folder, worker := os.Args[1], cmp.Or(os.Getenv("WORKER"), host)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		log.Fatal(err)
	}
	var last lease
	for {
		var err error
		// An error drops the receipt, which is safe: at worst its range comes again.
		switch last, err = poll(worker, last.receipt); {
		case errors.Is(err, errRefused):
			log.Fatal(err)
		case err != nil:
			log.Print(err)
			time.Sleep(time.Second)
		case last.receipt != "":
			if err := save(folder, last); err != nil {
				log.Fatal(err)
			}
		}
	}
}

// poll acknowledges the last range and waits for the next.
func poll(worker, ack string) (lease, error) {
	query := url.Values{"wait": {"30s"}, "worker": {worker}, "ack": {ack}}
	req, err := http.NewRequest(http.MethodPost, fmt.Sprintf("%s/v1/groups/%s/poll?%s",
		cmp.Or(os.Getenv("FOOTFALL_SERVER"), "http://127.0.0.1:8081"), cmp.Or(os.Getenv("GROUP"), "loader"), query.Encode()), nil)
	if err != nil {
		return lease{}, fmt.Errorf("%w: %w", errRefused, err)
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("FOOTFALL_TOKEN"))
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return lease{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch status := resp.StatusCode; {
	case err != nil:
		return lease{}, err
	case status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests:
		return lease{}, fmt.Errorf("%s: %s", resp.Status, body)
	case status >= 300:
		return lease{}, fmt.Errorf("%w: %s", errRefused, body)
	}
	return lease{resp.Header.Get("Footfall-Receipt"), resp.Header.Get("Footfall-Range"), body}, nil
}

// save returns once the whole file is on disk under its name.
func save(folder string, l lease) error {
	file, err := os.CreateTemp(folder, ".*.part")
	if err != nil {
		return err
	}
	_, err = file.Write(l.events)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(folder, url.QueryEscape(l.name)+".ndjson")); err != nil {
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
