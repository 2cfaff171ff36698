<Tagging xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
<TagSet>
<Tag><Key>team</Key><Value>café</Value></Tag>
<Tag><Key>cost centre</Key><Value>007</Value></Tag>
</TagSet>
</Tagging>
