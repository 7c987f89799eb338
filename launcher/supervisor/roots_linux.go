package supervisor

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
)

// systemRootFiles are where distributions keep their roots.
var systemRootFiles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Alpine
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL, Amazon Linux
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",
}

// writeCABundle joins the image's roots and the CA in one file. Most tools can
// be given only one, and it replaces their defaults.
func writeCABundle(path, caFile string) error {
	ca, err := os.ReadFile(caFile)
	if err != nil {
		return fmt.Errorf("read spec.network.ca: %w", err)
	}
	var bundle bytes.Buffer
	for block, rest := pem.Decode(bytes.TrimPrefix(ca, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle.Write(pem.EncodeToMemory(block))
		}
	}
	if bundle.Len() == 0 {
		return fmt.Errorf("spec.network.ca holds no certificate: %s must be in PEM form", caFile)
	}
	for _, file := range systemRootFiles {
		if roots, err := os.ReadFile(file); err == nil {
			bundle.Write(roots)
			break
		}
	}
	return os.WriteFile(path, bundle.Bytes(), 0o644)
}
