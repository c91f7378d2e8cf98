package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"footfall/internal/client"
	"footfall/internal/config"
	"footfall/internal/doctor"
)

// doctorCommand takes the settings of serve, in the same three ways.
type doctorCommand struct {
	Settings config.Serve `embed:""`
	Server   string       `placeholder:"URL" help:"The admin listener (default: that of the server on the data folder)."`
	Token    string       `placeholder:"TOKEN" help:"A bearer token (default: the admin token)."`
	CAFile   string       `name:"ca-file" placeholder:"FILE" help:"PEM certificates to trust for an https server, in place of the system's."`
	Listing
}

func (c *doctorCommand) Run(p *process) error {
	remote := Remote{Server: c.Server, Token: c.Token, CAFile: c.CAFile, Data: c.Settings.Data}
	if c.Server == "" && c.Token == "" {
		remote.Token = c.Settings.AdminToken
	}
	var metrics bytes.Buffer
	err := remote.call(func(server *client.Client) error { return server.Metrics(p.ctx, &metrics) })
	findings := doctor.Examine(doctor.Patient{
		Dir: c.Settings.Dir, GeoIP: c.Settings.GeoIP, MinFreeBytes: int64(c.Settings.MinFreeBytes),
		MaxConnections: c.Settings.MaxConnections, TrustedProxies: c.Settings.Proxies().Trusted,
		System: os.DirFS("/"), Metrics: metrics.Bytes(), MetricsErr: err,
	})
	err = c.print(p, map[string]any{"findings": findings}, func(row func(...any)) {
		for _, f := range findings {
			if row(f.Level, f.Check, f.Detail); f.Remedy != "" {
				row("", "", fmt.Sprint("Remedy: ", f.Remedy))
			}
		}
	})
	if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Failure }) {
		return errors.Join(err, errors.New("mend the failures before you rely on this server"))
	}
	return err
}
