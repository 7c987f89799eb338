package access_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/access"
)

type change = func(*v1alpha1.RunnerPool)

func pool(name string, age time.Duration, change change) v1alpha1.RunnerPool {
	pool := v1alpha1.RunnerPool{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(time.Unix(1e9, 0).Add(-age))},
		Spec:       v1alpha1.RunnerPoolSpec{GitHub: v1alpha1.GitHub{URL: "https://github.com/acme", Name: "linux", SecretName: name}},
	}
	if change != nil {
		change(&pool)
	}
	pool.Default()
	return pool
}

func TestWhichOfTwoPoolsGetsAName(t *testing.T) {
	status := func(scaleSet string, connected metav1.ConditionStatus) change {
		return func(p *v1alpha1.RunnerPool) {
			p.Status = v1alpha1.RunnerPoolStatus{ScaleSet: scaleSet, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionGitHubConnected, Status: connected}}}
		}
	}
	holds := status("Default/linux", metav1.ConditionTrue)
	for name, c := range map[string]struct {
		older, newer change
		refused      []string
	}{
		"the older has the first try":              {nil, nil, []string{"newer"}},
		"one that cannot connect blocks nobody":    {status("", metav1.ConditionFalse), nil, nil},
		"an edit cannot displace a working pool":   {status("Default/other", metav1.ConditionTrue), holds, []string{"older"}},
		"the holder keeps it through an outage":    {nil, status("Default/linux", metav1.ConditionFalse), []string{"older"}},
		"of two holders the older stays":           {holds, holds, []string{"newer"}},
		"another spelling is the same URL":         {holds, func(p *v1alpha1.RunnerPool) { p.Spec.GitHub.URL = "https://www.github.com/ACME/" }, []string{"newer"}},
		"another organization is no clash":         {holds, func(p *v1alpha1.RunnerPool) { p.Spec.GitHub.URL = "https://github.com/other" }, nil},
		"another group is no clash":                {holds, func(p *v1alpha1.RunnerPool) { p.Spec.GitHub.RunnerGroup = "east" }, nil},
		"a classic pool has no scale set to share": {holds, func(p *v1alpha1.RunnerPool) { p.Spec.GitHub.Mode = v1alpha1.ModeClassic }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			pools := []v1alpha1.RunnerPool{pool("older", time.Hour, c.older), pool("newer", 0, c.newer)}
			var refused []string
			for i := range pools {
				if access.CheckName(&pools[i], pools) != nil {
					refused = append(refused, pools[i].Name)
				}
			}
			assert.Equal(t, c.refused, refused)
		})
	}
}

func TestJobPodsExposeEveryCredentialOfTheirNamespace(t *testing.T) {
	careful := pool("careful", 0, func(p *v1alpha1.RunnerPool) {
		p.Spec.JobPods, p.Spec.GitHub.SecretNamespace = &v1alpha1.JobPods{}, "vault"
	})
	neighbour := pool("neighbour", 0, nil)

	assert.Empty(t, access.Exposure(&careful, nil))
	assert.Empty(t, access.Exposure(&neighbour, []v1alpha1.RunnerPool{careful}))
	assert.Contains(t, access.Exposure(&careful, []v1alpha1.RunnerPool{neighbour}), "credential in neighbour")
}
