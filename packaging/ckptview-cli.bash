# Bash completion for ckptview-cli. The words come from --help, so they are never out of date.

_ckptview_cli() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    local program=${1/#\~/$HOME} command=()
    [[ $COMP_CWORD -eq 1 ]] || command=("${COMP_WORDS[1]}")

    if [[ $current == -* ]]; then
        words=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE '^  (-[a-z],)?--[a-z-]+' |
            grep -oE -- '--.*')
    elif [[ $COMP_CWORD -eq 1 ]]; then
        words=$("$program" --help 2>/dev/null | sed -n '/^Subcommands:/,$ s/^  \([a-z][a-z-]*\).*/\1/p')
    elif [[ $previous == --* ]]; then
        # An option's choices are shown as {a,b} or as a|b; NAME[:min|:max] is no list of choices.
        words=$("$program" "${command[@]}" --help 2>/dev/null | awk -v option="$previous" '
            $1 == option && $2 ~ /[{|]/ && $2 !~ /^NAME\[/ { gsub(/.*[{]|[}].*/, "", $2); gsub(/[,|]/, " ", $2); print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ckptview_cli ckptview-cli
