<OwnershipControls xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
<Rule><ObjectOwnership>BucketOwnerPreferred</ObjectOwnership></Rule>
</OwnershipControls>
