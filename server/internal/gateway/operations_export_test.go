package gateway

// Operation is an entry of the dispatch table, for the test that walks them all.
type Operation struct {
	Name, Method, Subresource   string
	OnService, OnObject, Copies bool
}

// Operations returns every operation that the gateway dispatches to.
func Operations() (all []Operation) {
	for _, op := range indexOperations() {
		all = append(all, Operation{op.name, op.method, op.subresource, op.level == onService, op.level == onObject, op.copies})
	}
	return all
}
