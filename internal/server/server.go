// Package server owns a running Berth: its configuration, its wiring and its shutdown.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/api/links"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/state/chat"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/panics"
	"github.com/berth/berth/internal/state/store"
)

// shutdownGrace is how long requests under way get to finish.
const shutdownGrace = 10 * time.Second

// restartPause keeps background work that panics at once from filling the log.
const restartPause = time.Second

// Server is a running Berth.
type Server struct {
	// URL is where it listens.
	URL string
	// Failed receives the error that stopped it, if anything but Close does.
	Failed chan error

	db      *store.Store
	closers []func() error
	// certificate is nil without TLS.
	certificate *x509.Certificate
}

// Start opens the database, imports what the configuration names, and begins to serve.
func Start(ctx context.Context, cfg Config) (_ *Server, err error) {
	cfg.Sandbox, cfg.Log = cfg.Sandbox || cfg.Demo, cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.UnixDomain = cmp.Or(cfg.UnixDomain, iam.DefaultUnixDomain)
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if err := cfg.checkMunge(ctx); err != nil {
		return nil, err
	}
	mail, err := cfg.mail()
	if err != nil {
		return nil, err
	}
	s := &Server{Failed: make(chan error, 2)}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	c, err := s.open(ctx, &cfg, mail)
	if err != nil {
		return nil, err
	}
	if err := c.Global().CheckUnixDomain(cfg.UnixDomain); err != nil {
		return nil, err
	}
	var operator *auth.OperatorToken
	if !cfg.Sandbox {
		if operator, err = auth.LoadOperatorToken(cfg.Data, cfg.OperatorToken); err != nil {
			return nil, fmt.Errorf("the operator token: %w", err)
		}
		if cfg.DB != "" && cfg.OperatorToken == "" {
			cfg.Log.Warn("the operator token in this data folder works only on servers that use the folder; give every replica the same BERTH_OPERATOR_TOKEN")
		}
	}
	listener, err := s.listen(ctx, cfg)
	if err != nil {
		return nil, err
	}
	populate, err := populator(c, cfg)
	if err == nil {
		err = populate(ctx)
	}
	if err == nil {
		err = s.db.MarkUsed()
	}
	if err != nil {
		return nil, err
	}
	var tools *sandbox.Tools
	if cfg.Sandbox {
		tools = &sandbox.Tools{Proxy: sandbox.NewProxy(cfg.Data), Populate: populate}
	}
	if cfg.Demo {
		tools.Sync = demoSync(c, cfg)
	}
	unixSignIn := cfg.mungeSignIn(s.certificate)
	cfg.OIDC.PublicURL = cmp.Or(cfg.OIDC.PublicURL, s.URL)
	if mail != nil {
		mail.Link = func(address string) string { return cfg.OIDC.PublicURL + links.PreferencesPath(c.Global(), address) }
	}
	gate := auth.New(c, operator, cfg.OIDC, cfg.Log)
	if cfg.Munge {
		gate.OfferMunge(unixSignIn)
	}
	direct, tunnelled := handlers(c, gate, tools, cfg)
	ctx = context.WithoutCancel(ctx)
	s.run(ctx, cfg.Log, c.RunTimers)
	s.run(ctx, cfg.Log, c.RunOutbox)
	s.run(ctx, cfg.Log, c.RunSweeps)
	if cfg.Sandbox {
		s.serve(ctx, tools.Proxy, cfg.Log, tunnelled)
	}
	s.serve(ctx, listener, cfg.Log, direct)
	return s, nil
}

func (s *Server) open(ctx context.Context, cfg *Config, mail *control.Mail) (_ *control.Control, err error) {
	channelHosts, err := chat.ParseHosts(cfg.ChannelHosts)
	if err != nil {
		return nil, err
	}
	durable := cfg.Data != ""
	if !durable {
		if !cfg.Sandbox {
			return nil, errors.New("a server that is no sandbox needs --data")
		}
		if cfg.Data, err = os.MkdirTemp("", "berth-sandbox-"); err != nil {
			return nil, err
		}
		s.closers = append(s.closers, func() error { return os.RemoveAll(cfg.Data) })
	}
	if err := os.MkdirAll(cfg.Data, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	db, err := store.Open(ctx, store.Place{Data: cfg.Data, URL: cfg.DB}, durable)
	if err != nil {
		return nil, err
	}
	s.db, s.closers = db, append(s.closers, db.Close)
	return control.Open(ctx, db, control.Config{
		Sandbox: cfg.Sandbox, InventPools: cfg.Sandbox && cfg.Fleet == "" && cfg.Groups == nil && !cfg.Demo, StopClockAt: cfg.Clock, Seed: cfg.Seed,
		Rules: limits.RuleSets[cfg.Rules], RateLimit: cfg.RateLimit, Mail: mail, Log: cfg.Log,
		Channels: control.Channels{Hosts: channelHosts, Gather: cfg.GatherNotices},
	})
}

func (s *Server) listen(ctx context.Context, cfg Config) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error {
		_ = listener.Close() // shutting the server down has usually closed it
		return nil
	})
	s.URL = "http://" + listener.Addr().String()
	if cfg.TLSCert == "" {
		return listener, nil
	}
	cert, err := tls.LoadX509KeyPair(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.URL, s.certificate = "https://"+listener.Addr().String(), cert.Leaf
	config := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	return tls.NewListener(listener, config), nil
}

// run does work in the background until the server closes.
func (s *Server) run(ctx context.Context, log *slog.Logger, work func(context.Context)) {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { keepRunning(ctx, log, work) })
	s.closers = append(s.closers, func() error {
		stop()
		running.Wait()
		return nil
	})
}

// keepRunning starts work again whenever it panics, until ctx ends.
func keepRunning(ctx context.Context, log *slog.Logger, work func(context.Context)) {
	for ctx.Err() == nil {
		bug := panics.In(func() { work(ctx) })
		if bug == nil {
			return
		}
		log.Error("background work panicked, and will start again", "error", bug)
		select {
		case <-ctx.Done():
		case <-time.After(restartPause):
		}
	}
}

func (s *Server) serve(ctx context.Context, listener net.Listener, log *slog.Logger, h http.Handler) {
	web := &http.Server{
		Handler: droppingStalled(h), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.Failed <- err
		}
	})
	s.closers = append(s.closers, func() error {
		defer running.Wait()
		grace, cancel := context.WithTimeout(ctx, shutdownGrace)
		defer cancel()
		if err := web.Shutdown(grace); err != nil {
			log.Warn("some requests did not finish in time", "grace", shutdownGrace)
			return web.Close()
		}
		return nil
	})
}

// Close finishes the requests under way, and closes the database.
func (s *Server) Close() error {
	var errs []error
	for len(s.closers) > 0 {
		last := len(s.closers) - 1
		errs, s.closers = append(errs, s.closers[last]()), s.closers[:last]
	}
	return errors.Join(errs...)
}
