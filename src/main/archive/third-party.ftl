ingest-gc is under the MIT licence, in the file LICENSE. Its jar bundles the libraries below, unchanged. The licence texts
and notices that they ship are in the jar's folder META-INF, and their sources are at the addresses given.

<#list dependencyMap as entry>
<#assign library = entry.getKey()/>
${library.groupId}:${library.artifactId} ${library.version}<#if library.url??> (${library.url})</#if>
<#list library.licenses as licence>
    ${licence.name}<#if licence.url??>: ${licence.url}</#if>
</#list>
</#list>

The Public Suffix List, which OkHttp bundles in compiled form (https://publicsuffix.org/list/)
    Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
