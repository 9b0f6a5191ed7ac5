//go:build unix

package rig

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Kubernetes is a kube-apiserver and its etcd, with no scheduler, controller or kubelet.
type Kubernetes struct {
	*Process
	// Kubeconfig is the text of an administrator's, whose token is admin-token.
	Kubeconfig string
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%s", certificate-authority: %q}}]
users: [{name: admin, user: {token: admin-token}}]
`

// StartKubernetes returns once it is ready.
func StartKubernetes(t T) *Kubernetes {
	t.Helper()
	dir, port := Folder(t), Port(t)
	env := []string{"HOME=" + dir, "KUBECONFIG=" + dir + "/kubeconfig"}
	admin := fmt.Sprintf(kubeconfig, port, dir+"/apiserver.crt")
	key, tokens := dir+"/key.pem", dir+"/tokens.csv"
	must(t, os.WriteFile(dir+"/kubeconfig", []byte(admin), 0o600))
	must(t, os.WriteFile(key, signingKey(t), 0o600))
	must(t, os.WriteFile(tokens, []byte("admin-token,admin,admin,system:masters\n"), 0o600))
	server := Start(t, env, "kube-apiserver", "--etcd-servers="+startEtcd(t), "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file="+tokens,
		"--service-account-issuer=test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	server.Await(func() bool {
		time.Sleep(500 * time.Millisecond) // kubectl in a tight loop would take a core from the server
		probe := exec.CommandContext(context.Background(), "kubectl", "get", "--raw", "/readyz")
		probe.Env = env
		return probe.Run() == nil
	})
	return &Kubernetes{server, admin}
}

func startEtcd(t T) (url string) {
	t.Helper()
	url, peers := "http://127.0.0.1:"+Port(t), "http://127.0.0.1:"+Port(t)
	dir := Folder(t)
	Start(t, []string{"HOME=" + dir}, "etcd", "--data-dir="+dir, "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url, "--listen-peer-urls="+peers)
	return url
}

func signingKey(t T) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}
