package sandbox

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Authority is a CA that can vouch only for Hosts.
type Authority struct {
	// PEM is its certificate, and Path the file that holds that alone.
	PEM  []byte
	Path string

	leaf tls.Certificate
}

// openAuthority keeps the key with its certificate in one file, so that the two cannot be half written.
func openAuthority(dir string) (*Authority, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	secret := filepath.Join(dir, "proxy-ca.key")
	if _, err := os.Stat(secret); errors.Is(err, fs.ErrNotExist) {
		if err := createAuthority(secret); err != nil {
			return nil, err
		}
	}
	ca, err := tls.LoadX509KeyPair(secret, secret)
	if err != nil {
		return nil, fmt.Errorf("the proxy's CA in %s: %w", secret, err)
	}
	a := &Authority{PEM: certificatePEM(ca), Path: filepath.Join(dir, "proxy-ca.pem")}
	a.leaf, err = issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: Hosts[0]}, DNSNames: Hosts, NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &ca)
	return a, cmp.Or(err, os.WriteFile(a.Path, a.PEM, 0o644))
}

func createAuthority(path string) error {
	everywhere := func(bits int) *net.IPNet { return &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)} }
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Berth sandbox " + rand.Text()[:8]}, NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		PermittedDNSDomainsCritical: true, PermittedDNSDomains: Hosts, ExcludedIPRanges: []*net.IPNet{everywhere(32), everywhere(128)},
	}, nil)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), certificatePEM(ca)...), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// issue makes a key and its certificate, which is self-signed if there is no issuer.
func issue(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	issuer = cmp.Or(issuer, &tls.Certificate{Leaf: template, PrivateKey: key})
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func certificatePEM(c tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})
}
