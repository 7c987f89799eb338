package runner

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// Config is what a JIT config says.
type Config struct {
	ID        int64
	Name      string
	ServerURL string
	Secret    string
	// CA is the simulator's root certificate, if it serves TLS.
	CA []byte
}

// files is the real format: file names with their contents, which JSON holds in base64.
type files struct {
	Runner      []byte `json:".runner"`
	Credentials []byte `json:".credentials"`
	RSAParams   []byte `json:".credentials_rsaparams"`
}

type runnerFile struct {
	AgentID    int64  `json:"AgentId"`
	AgentName  string `json:"AgentName"`
	ServerURL  string `json:"ServerUrl"`
	Ephemeral  bool   `json:"Ephemeral"`
	WorkFolder string `json:"WorkFolder"`
}

type credentialsFile struct {
	Secret string `json:"Secret"`
	CA     []byte `json:"CA,omitempty"`
}

// rsaParamsBytes is about the size of a real runner's key, which makes up most of a JIT config.
const rsaParamsBytes = 2000

// Encode returns the JIT config, in the real format and of about the real size.
func (c Config) Encode() string {
	return base64.StdEncoding.EncodeToString(marshal(files{
		Runner:      marshal(runnerFile{AgentID: c.ID, AgentName: c.Name, ServerURL: c.ServerURL, Ephemeral: true, WorkFolder: "_work"}),
		Credentials: marshal(credentialsFile{Secret: c.Secret, CA: c.CA}),
		RSAParams:   marshal(map[string]string{"d": strings.Repeat("A", rsaParamsBytes)}),
	}))
}

// Decode reads a JIT config that the simulator issued.
func Decode(jitConfig string) (Config, error) {
	var (
		all         files
		runner      runnerFile
		credentials credentialsFile
	)
	raw, err := base64.StdEncoding.DecodeString(jitConfig)
	err = cmp.Or(err, json.Unmarshal(raw, &all))
	err = cmp.Or(err, json.Unmarshal(all.Runner, &runner), json.Unmarshal(all.Credentials, &credentials))
	if err != nil {
		return Config{}, fmt.Errorf("not a JIT config: %w", err)
	}
	return Config{ID: runner.AgentID, Name: runner.AgentName, ServerURL: runner.ServerURL, Secret: credentials.Secret, CA: credentials.CA}, nil
}

func marshal[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only this file's plain structs get here.
	}
	return data
}
