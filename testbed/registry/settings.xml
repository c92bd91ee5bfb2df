<!-- Apicurio's poms name other repositories, which are never asked. -->
<settings>
  <mirrors>
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///dev/null</url>
    </mirror>
  </mirrors>
</settings>
