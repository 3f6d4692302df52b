function __warmgate_offered
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l last (commandline --current-token --cut-at-cursor)
    $words[1] complete -- $words[2..] "$last" 2>/dev/null
end
complete -c warmgate -n '__warmgate_offered | string length -q' -f -a '(__warmgate_offered)'
