package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/sandbox/demo"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/metrics"
)

const defaultData = "berth-data"

func (a *app) serveCommand() *command {
	var cfg server.Config
	var clock, logFormat, logLevel string
	about := help{
		Use:     "serve",
		Short:   "Run the server",
		Example: "serve --demo\nserve --data=/var/lib/berth --fleet=fleet.csv\nserve --sandbox --clock=2027-01-01",
	}
	run := func([]string) (err error) {
		if cfg.Log, err = a.logger(logFormat, logLevel); err != nil {
			return err
		}
		if clock != "" {
			reader := a.timesIn(time.Local)
			reader.now = func() (time.Time, error) { return time.Now().Truncate(time.Second), nil }
			t, err := a.readTime(reader, "--clock", clock)
			if err != nil {
				return usagef("--clock: %w", err)
			}
			cfg.Clock = timeline.At(t)
		}
		if !cfg.Sandbox && !cfg.Demo {
			cfg.Data = cmp.Or(cfg.Data, defaultData)
		}
		if cfg.Munge {
			cfg.MungeSocket = cmp.Or(cfg.MungeSocket, os.Getenv("MUNGE_SOCKET"))
		}
		cfg.OperatorToken = os.Getenv("BERTH_OPERATOR_TOKEN")
		cfg.OIDC.ClientSecret = os.Getenv("BERTH_OIDC_CLIENT_SECRET")
		cfg.SMTP.Password = os.Getenv("BERTH_SMTP_PASSWORD")
		cfg.SMTP.OAuth.ClientSecret = os.Getenv("BERTH_SMTP_OAUTH_CLIENT_SECRET")
		cfg.OIDC.PublicURL, cfg.Metrics = strings.TrimRight(cfg.OIDC.PublicURL, "/"), metrics.New
		return a.serve(cfg)
	}
	cmd := a.command(about, run).standalone()
	f := cmd.Flags()
	f.StringVar(&cfg.Listen, "listen", server.DefaultAddress, "the address to listen on")
	f.StringVar(&cfg.Data, "data", "",
		"the folder for the operator token and, without --db, the database (default ./"+defaultData+"; temporary in a sandbox)")
	f.StringVar(&cfg.DB, "db", "", "a PostgreSQL URL, which any number of servers may share; its password can come from PGPASSWORD")
	f.StringVar(&cfg.Fleet, "fleet", "", "a fleet file to import at start-up, if it has changed since the last")
	fleetFlags(f, &cfg.FleetOptions)
	f.StringVar(&cfg.MachineTypes, "machine-types", "", "a YAML or JSON file of machine types to add at start-up")
	f.StringVar(&cfg.Rules, "rules", "default", "default, or google to enforce Google's own limits on lead times, counts and machine types")
	f.Uint64Var(&cfg.Seed, "seed", 0, "in a sandbox, choose other ids; with one seed, the same calls always get the same ids")
	f.BoolVar(&cfg.Sandbox, "sandbox", false, "for tests: needs no token, and projects and pools appear on first use")
	f.BoolVar(&cfg.Demo, "demo", false, "a sandbox with a sample site and a lived-in fleet like Google's")
	f.StringVar(&clock, "clock", "", "in a sandbox, start a clock at this time that moves only when told")
	f.BoolVar(&cfg.OpenSandbox, "sandbox-allow-remote", false,
		"let a sandbox listen beyond loopback, where anyone who reaches it is its operator")
	f.StringSliceVar(&cfg.AllowedHosts, "allowed-host", nil, "further Host names that a sandbox answers to")
	f.StringVar(&cfg.TLSCert, "tls-cert", "", "serve HTTPS with this PEM certificate")
	f.StringVar(&cfg.TLSKey, "tls-key", "", "the certificate's PEM key")
	f.BoolVar(&cfg.PlainHTTP, "allow-plain-http", false, "serve without TLS beyond loopback, as behind a proxy")
	f.BoolVar(&cfg.Munge, "munge", false, "sign people in as their Unix user, by MUNGE, with no token to hand out")
	f.StringVar(&cfg.MungeSocket, "munge-socket", "", "munged's socket (default $MUNGE_SOCKET, or else MUNGE's own)")
	f.StringVar(&cfg.UnixDomain, "munge-domain", iam.DefaultUnixDomain, "Unix users are the members user:NAME@DOMAIN; give your own for mail to reach them")
	f.StringVar(&cfg.OIDC.Issuer, "oidc-issuer", "", "the OpenID Connect issuer's URL; the client secret comes from BERTH_OIDC_CLIENT_SECRET")
	f.StringVar(&cfg.OIDC.ClientID, "oidc-client-id", "", "Berth's client id at the issuer")
	f.StringSliceVar(&cfg.OIDC.Scopes, "oidc-scopes", nil,
		"the scopes to ask for (default openid and email, and groups if the issuer has it)")
	f.StringVar(&cfg.OIDC.GroupsClaim, "oidc-groups-claim", "groups",
		"the claim that lists groups, in the ID token or UserInfo; empty does without")
	f.BoolVar(&cfg.OIDC.AssumeEmailVerified, "oidc-assume-email-verified", false,
		"trust an address that comes without email_verified, as Entra's do")
	f.StringVar(&cfg.OIDC.PublicURL, "public-url", "", "where browsers reach this server, such as https://berth.example.com")
	f.StringVar(&cfg.SMTP.Server, "smtp-server", "", "send notices by email through this HOST:PORT")
	f.StringVar(&cfg.SMTP.From, "smtp-from", "", "the address that notices come from, such as 'Berth <berth@example.com>'")
	f.StringVar(&cfg.SMTP.TLS, "smtp-tls", "", "starttls, implicit or none (default implicit on port 465, otherwise starttls)")
	f.StringVar(&cfg.SMTP.CA, "smtp-ca", "", "a PEM file of the authorities to trust for the SMTP server, in place of the system's")
	f.StringVar(&cfg.SMTP.User, "smtp-user", "", "sign in to the SMTP server as this user; the password comes from BERTH_SMTP_PASSWORD")
	f.StringVar(&cfg.SMTP.OAuth.TokenURL, "smtp-oauth-token-url", "",
		"sign in to the SMTP server by XOAUTH2, with tokens from this URL; the client secret comes from BERTH_SMTP_OAUTH_CLIENT_SECRET")
	f.StringVar(&cfg.SMTP.OAuth.ClientID, "smtp-oauth-client-id", "", "Berth's client id at the token URL")
	f.StringVar(&cfg.SMTP.OAuth.Scope, "smtp-oauth-scope", "", "the scope to ask for (default Exchange Online's at login.microsoftonline.com, otherwise none)")
	f.StringSliceVar(&cfg.ChannelHosts, "channel-hosts", nil,
		"the hosts that a project's Slack or Teams channel may name, such as hooks.slack.com or *.api.powerplatform.com (default none)")
	cmd.durationVar(&cfg.GatherNotices, "gather-notices", 30*time.Second, "how long a notice waits for others to go in the same message")
	f.IntVar(&cfg.RateLimit, "rate-limit", 1000, "calls a second for each principal but the operator; 0 is no limit")
	f.StringVar(&logFormat, "log-format", "", "text or json (default text on a terminal, otherwise json)")
	f.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error; debug also logs reads")
	return cmd
}

func (a *app) logger(format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, usagef("--log-level must be debug, info, warn or error")
	}
	switch stderr, options := a.cmd.ErrOrStderr(), (&slog.HandlerOptions{Level: least}); {
	case format == "text" || format == "" && isTerminal(stderr):
		return slog.New(slog.NewTextHandler(stderr, options)), nil
	case format == "json" || format == "":
		return slog.New(slog.NewJSONHandler(stderr, options)), nil
	}
	return nil, usagef("--log-format must be text or json")
}

const demoWelcome = `
Open %[1]s in a browser or, in another terminal, try:
  export BERTH_URL=%[1]s

A site's Slurm cluster:
  berth book try --project=%[2]s --gpus=2 --type=h100 --for=4:00:00
  berth status --project=%[2]s

A fleet like Google's:
  berth compute reservations list --project=%[3]s
  berth top --zone=%[4]s
`

func (a *app) serve(cfg server.Config) error {
	s, err := server.Start(a.cmd.Context(), cfg)
	if err != nil {
		return err
	}
	cfg.Log.Info("serving", "url", s.URL, "sandbox", cfg.Sandbox || cfg.Demo, "data", cfg.Data)
	if cfg.Demo && isTerminal(a.cmd.ErrOrStderr()) {
		a.notef(demoWelcome, s.URL, demo.CampusProject, demo.Project, demo.Zone)
	}
	select {
	case err = <-s.Failed:
	case <-a.cmd.Context().Done():
	}
	if err = errors.Join(err, s.Close()); err == nil {
		cfg.Log.Info("stopped")
	}
	return err
}
