package check

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errNoCluster = errors.New("the cluster cannot be reached")

// reader gets Secrets and ConfigMaps as they will be once the files are applied.
type reader struct {
	files   *files        // may be nil
	cluster client.Reader // may be nil
}

func (c *checker) reader() client.Reader {
	if c.cluster == nil {
		return reader{files: c.files}
	}
	return reader{files: c.files, cluster: c.cluster.Objects}
}

func (r reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if r.files != nil {
		if secret, ok := into.(*corev1.Secret); ok && r.files.secrets[key] != nil {
			r.files.secrets[key].DeepCopyInto(secret)
			return nil
		}
		if configMap, ok := into.(*corev1.ConfigMap); ok && r.files.configMaps[key] != nil {
			r.files.configMaps[key].DeepCopyInto(configMap)
			return nil
		}
	}
	if r.cluster == nil {
		return errNoCluster
	}
	return r.cluster.Get(ctx, key, into, options...)
}

func (reader) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return errors.ErrUnsupported // a credential is only ever read by name
}
