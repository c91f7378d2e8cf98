package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"footfall/internal/client"
	"footfall/internal/config"
)

const defaultServer = "http://127.0.0.1:8081"

// Remote is the flags of a command that talks to a server.
type Remote struct {
	Server string `env:"FOOTFALL_SERVER" placeholder:"URL" help:"The admin listener (default: that of the server on the data folder)."`
	Token  string `env:"FOOTFALL_TOKEN" placeholder:"TOKEN" help:"A bearer token (default: the admin token of the server on the data folder)."`
	CAFile string `name:"ca-file" env:"FOOTFALL_CA_FILE" placeholder:"FILE" help:"PEM certificates to trust for an https server, in place of the system's."`
	config.Data
}

func (r *Remote) connect() (*client.Client, error) {
	server, token, err := r.find()
	if err != nil {
		return nil, err
	}
	c, err := client.New(server, token)
	if err == nil && r.CAFile != "" {
		err = c.Trust(r.CAFile)
	}
	return c, err
}

// call runs f with a client.
func (r *Remote) call(f func(*client.Client) error) error {
	c, err := r.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return f(c)
}

// find fills in what the flags left out. A token that it found goes only to
// the server that is using the folder at this moment.
func (r *Remote) find() (server, token string, err error) {
	if r.Server != "" && r.Token != "" {
		return r.Server, r.Token, nil
	}
	running, err := config.FindRunning(r.Dir)
	switch {
	case r.Token != "":
		return cmp.Or(running.AdminURL, defaultServer), r.Token, nil
	case r.Server != "" && (err != nil || !sameServer(r.Server, running.AdminURL)):
		return "", "", errors.New("--server needs a token: give --token, or set FOOTFALL_TOKEN")
	case errors.Is(err, config.ErrNotRunning):
		return "", "", fmt.Errorf("%w on %s: start footfall serve, name its folder with --data, or give --server and --token", err, r.Dir)
	case err != nil:
		return "", "", fmt.Errorf("%w: run this as the server's user, or give --server and --token", err)
	case running.TokenInFile:
		token, err = config.ReadAdminToken(r.Dir)
	default:
		if token = os.Getenv(config.EnvName("admin-token")); token == "" {
			err = errors.New("the server was started with --admin-token: give --token, or set FOOTFALL_TOKEN")
		}
	}
	return running.AdminURL, token, err
}

// sameServer allows for the ways in which people type a local address. The
// caller uses the announced URL in any case.
func sameServer(typed, announced string) bool {
	typed = strings.Replace(strings.TrimRight(strings.ToLower(typed), "/"), "localhost:", "127.0.0.1:", 1)
	return typed == announced || "http://"+typed == announced
}
