package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API server dials an ExternalName service by that name, so no pod network is needed.
const aggregatedAPI = `apiVersion: v1
kind: Service
metadata: {name: %[1]s, namespace: kube-system}
spec: {type: ExternalName, externalName: "%[2]s"}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[5]s.%[4]s}
spec:
  group: %[4]s
  version: %[5]s
  service: {name: %[1]s, namespace: kube-system, port: %[3]s}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
`

// ServeAPI serves a group such as metrics.k8s.io from this process, through the API server's
// aggregation layer. It answers discovery with the given resources and passes the requests below
// /apis/GROUP/VERSION/ to the handler. The returned function takes the API away again.
func (c *Cluster) ServeAPI(ctx context.Context, api schema.GroupVersion, resources []metav1.APIResource, handler http.Handler) (func(context.Context) error, error) {
	root := "/apis/" + api.String()
	mux := http.NewServeMux()
	mux.Handle(root+"/", handler)
	mux.HandleFunc(root, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		err := json.NewEncoder(w).Encode(metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: api.String(),
			APIResources: resources,
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	server := httptest.NewTLSServer(mux)

	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	service := strings.ReplaceAll(api.Version+"."+api.Group, ".", "-")
	manifest := fmt.Sprintf(aggregatedAPI, service, host, port, api.Group, api.Version)
	if _, err := c.KubectlWithInput(ctx, manifest, "apply", "--server-side", "--validate=false", "-f", "-"); err != nil {
		server.Close()
		return nil, err
	}
	if _, err := c.Kubectl(ctx, "wait", "--for=condition=Available", "--timeout=2m", "apiservice/"+api.Version+"."+api.Group); err != nil {
		server.Close()
		return nil, err
	}
	return func(ctx context.Context) error {
		defer server.Close()
		_, err := c.KubectlWithInput(ctx, manifest, "delete", "-f", "-")
		return err
	}, nil
}
