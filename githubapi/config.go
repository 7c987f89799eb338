package githubapi

import (
	"slices"
	"strings"
)

// Mode is the way in which a pool's runners are known to GitHub.
type Mode string

// The modes. The zero value means ScaleSet.
const (
	// ScaleSet runners belong to a runner scale set, whose message queue tells the demand.
	ScaleSet Mode = "ScaleSet"
	// Classic runners are plain labelled runners, managed over the REST API alone.
	Classic Mode = "Classic"
)

const (
	defaultGroupName = "Default"
	defaultGroupID   = 1
)

// Config describes one pool to GitHub. Two configs may be compared with reflect.DeepEqual.
type Config struct {
	// Namespace and Pool label the pool's metrics and logs.
	Namespace, Pool string

	// URL names an organization, repository or enterprise; see [ParseURL].
	URL        string
	Credential Credential
	Network    Network

	Mode Mode
	// Name is what a workflow's runs-on says.
	Name string
	// RunnerGroup is the default group when empty.
	RunnerGroup string
	// Labels are those besides Name.
	Labels []string
	// Repositories are those whose queues a Classic pool reads, as "name" or "owner/name". When empty it is the URL's
	// repository, if it names one.
	Repositories []string
	// RunnerPrefix starts the name of each of this pool's runners, and of no other.
	RunnerPrefix string
	// SharesJobs has a full scale set leave offered jobs to other clusters for a while, at the price of losing them
	// in a crash. Otherwise every offer is acquired before its message is acknowledged.
	SharesJobs bool
}

// labels returns the name and the further labels, without repeats. GitHub ignores their letter case.
func (c Config) labels() []string {
	all := []string{c.Name}
	for _, label := range c.Labels {
		if label = strings.TrimSpace(label); label != "" && !containsFold(all, label) {
			all = append(all, label)
		}
	}
	return all
}

func (c Config) inDefaultGroup() bool {
	return c.RunnerGroup == "" || strings.EqualFold(c.RunnerGroup, defaultGroupName)
}

func containsFold(list []string, want string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return strings.EqualFold(s, want) })
}

// missingFold returns those of want that are not in have.
func missingFold(want, have []string) []string {
	var missing []string
	for _, s := range want {
		if !containsFold(have, s) {
			missing = append(missing, s)
		}
	}
	return missing
}

func (c Config) validate(scope Scope) error {
	const maxLabels = 100
	switch {
	case c.Credential == Credential{}:
		return badCredential("there is no credential: name a Secret in github.secretName")
	case c.Mode != "" && c.Mode != ScaleSet && c.Mode != Classic:
		return needsPerson(ReasonInvalidConfig, "github.mode is %q: write %s or %s", c.Mode, ScaleSet, Classic)
	case c.Name == "":
		return needsPerson(ReasonInvalidConfig, "github.name is empty: set it to what runs-on says")
	case len(c.labels()) > maxLabels:
		return needsPerson(ReasonInvalidConfig, "github.labels is too long: GitHub takes %d labels, the name among them", maxLabels)
	case scope.kind == repository && !c.inDefaultGroup():
		return needsPerson(ReasonUnknownRunnerGroup, "a repository has no runner groups: remove github.runnerGroup, or use the organization's URL")
	default:
		return nil
	}
}

// repositories returns the full, lower-case names of the repositories whose queues the pool reads.
func (c Config) repositories(scope Scope) ([]string, error) {
	if c.Mode != Classic {
		return nil, nil
	}
	var all []string
	if scope.kind == repository {
		all = append(all, scope.owner+"/"+scope.repo)
	}
	for _, given := range c.Repositories {
		name := strings.TrimSuffix(strings.Trim(strings.ToLower(given), "/ \t\r\n"), ".git")
		if !strings.Contains(name, "/") && scope.kind != enterprise {
			name = scope.owner + "/" + name
		}
		if !isRepositoryName(name) {
			return nil, needsPerson(ReasonInvalidConfig, "github.repositories holds %q: write OWNER/REPOSITORY", given)
		}
		if scope.kind != enterprise && !scope.holds(name) {
			return nil, needsPerson(ReasonInvalidConfig, "github.repositories holds %q, whose jobs cannot run on the runners of %s: remove it", given, scope)
		}
		all = append(all, name)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
