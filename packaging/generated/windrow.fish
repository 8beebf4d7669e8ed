# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_windrow_global_optspecs
    string join \n h/help V/version
end

function __fish_windrow_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_windrow_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_windrow_using_subcommand
    set -l cmd (__fish_windrow_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c windrow -n "__fish_windrow_needs_command" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_needs_command" -s V -l version -d 'Print version'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "run" -d 'Run the service'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "check" -d 'Validate the config, and say what it will do'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "replay" -d 'Run the same engine over a file, with no broker and no stored state'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "test" -d 'Run files of test cases, or record one from a capture'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "status" -d 'Ask the running service how it is doing, and what to change'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "watch" -d 'Show results as they come, in a live table'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "discover" -d 'Listen to a broker\'s traffic, and print a config for it'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "export" -d 'Print the history, oldest first'
complete -c windrow -n "__fish_windrow_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c windrow -n "__fish_windrow_using_subcommand run" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand run" -l broker -d 'The broker that sensors publish to, instead of the config\'s url, as in mqtt://HOST:1883' -r
complete -c windrow -n "__fish_windrow_using_subcommand run" -l web -d 'Keep a history, and show it at http://127.0.0.1:8484, as [web] does'
complete -c windrow -n "__fish_windrow_using_subcommand run" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand check" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand check" -l connect -d 'Also try each broker and server, sending no result'
complete -c windrow -n "__fish_windrow_using_subcommand check" -l no-secrets -d 'Read no password or certificate, and do without required variables that have no value'
complete -c windrow -n "__fish_windrow_using_subcommand check" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand replay" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand replay" -l to -d 'Print what this destination would be sent, before compression' -r
complete -c windrow -n "__fish_windrow_using_subcommand replay" -l capture -d 'Read what `mosquitto_sub -F %j` prints, with its times and topics, instead of one payload per line'
complete -c windrow -n "__fish_windrow_using_subcommand replay" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand test" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand test" -l record -d 'Print a case with what the config makes of this output of `mosquitto_sub -F %j`' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand test" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand status" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand status" -l json -d 'Print one JSON object'
complete -c windrow -n "__fish_windrow_using_subcommand status" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand watch" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand watch" -l broker -d 'The broker that sensors publish to, instead of the config\'s url, as in mqtt://HOST:1883' -r
complete -c windrow -n "__fish_windrow_using_subcommand watch" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand discover" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand discover" -l broker -d 'The broker that sensors publish to, instead of the config\'s url, as in mqtt://HOST:1883' -r
complete -c windrow -n "__fish_windrow_using_subcommand discover" -l seconds -d 'How long to listen; Ctrl-C ends it sooner' -r
complete -c windrow -n "__fish_windrow_using_subcommand discover" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand export" -s c -l config -d 'The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]' -r -F
complete -c windrow -n "__fish_windrow_using_subcommand export" -l aggregate -d 'Only the results of this aggregate' -r
complete -c windrow -n "__fish_windrow_using_subcommand export" -l name -d 'Only the results of this group' -r
complete -c windrow -n "__fish_windrow_using_subcommand export" -l since -d 'Only results stamped after this: a time, a date, or a duration ago, such as 7d' -r
complete -c windrow -n "__fish_windrow_using_subcommand export" -l until -d 'Only results stamped up to this' -r
complete -c windrow -n "__fish_windrow_using_subcommand export" -l format -r -f -a "csv\t''
jsonl\t''"
complete -c windrow -n "__fish_windrow_using_subcommand export" -s h -l help -d 'Print help'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "run" -d 'Run the service'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "check" -d 'Validate the config, and say what it will do'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "replay" -d 'Run the same engine over a file, with no broker and no stored state'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "test" -d 'Run files of test cases, or record one from a capture'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "status" -d 'Ask the running service how it is doing, and what to change'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "watch" -d 'Show results as they come, in a live table'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "discover" -d 'Listen to a broker\'s traffic, and print a config for it'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "export" -d 'Print the history, oldest first'
complete -c windrow -n "__fish_windrow_using_subcommand help; and not __fish_seen_subcommand_from run check replay test status watch discover export help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
