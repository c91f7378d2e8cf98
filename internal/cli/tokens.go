package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/internal/client"
)

type tokensCommand struct {
	Remote
	Listing
	List   listTokens  `cmd:"" default:"1" help:"List the tokens, without their secrets."`
	Create createToken `cmd:"" help:"Make a token and print it, once."`
	Revoke revokeToken `cmd:"" aliases:"delete" help:"End a token at once."`
}

type listTokens struct{}

func (listTokens) Run(p *process, c *tokensCommand) error {
	return c.call(func(server *client.Client) error {
		list, err := server.Tokens(p.ctx)
		if err != nil {
			return err
		}
		return c.print(p, wire.TokenList{Tokens: list}, func(row func(...any)) {
			row("NAME", "SCOPES", "TOPICS", "CREATED")
			for _, token := range list {
				row(token.Name, strings.Trim(fmt.Sprint(token.Scopes), "[]"),
					cmp.Or(strings.Join(token.Topics, ","), "(all)"), token.CreatedAt.Format(time.RFC3339))
			}
		})
	})
}

type createToken struct {
	Name   string         `arg:""`
	Scopes []tokens.Scope `name:"scope" aliases:"scopes" required:"" placeholder:"SCOPE" help:"write, read or admin."`
	Topics []string       `aliases:"topic" placeholder:"TOPIC" help:"Confine reading to these topics."`
}

func (t *createToken) Run(p *process, c *tokensCommand) error {
	return c.call(func(server *client.Client) error {
		created, err := server.CreateToken(p.ctx, tokens.Spec{Name: t.Name, Scopes: t.Scopes, Topics: t.Topics})
		if err != nil {
			return err
		}
		fmt.Fprintln(p.stderr, "Keep this token now; it cannot be shown again.")
		return c.print(p, created, func(row func(...any)) { row(created.Secret) })
	})
}

type revokeToken struct {
	Name string `arg:""`
}

func (t *revokeToken) Run(p *process, c *tokensCommand) error {
	return c.call(func(server *client.Client) error { return server.RevokeToken(p.ctx, t.Name) })
}
