<LifecycleConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
<Rule>
<ID>old logs</ID>
<Status>Enabled</Status>
<Filter>
<And>
<Prefix>logs/é</Prefix>
<Tag><Key>tier</Key><Value>scratch &amp; temp</Value></Tag>
<ObjectSizeGreaterThan>1024</ObjectSizeGreaterThan>
</And>
</Filter>
<Expiration><Date>2999-01-31T00:00:00Z</Date></Expiration>
<NoncurrentVersionExpiration><NoncurrentDays>30</NoncurrentDays></NoncurrentVersionExpiration>
</Rule>
</LifecycleConfiguration>
