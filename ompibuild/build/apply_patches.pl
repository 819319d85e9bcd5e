#!/usr/bin/env perl
# Applies ompibuild's own patches to the source tree in the working directory.
#
#   apply_patches.pl [--strict] FOLDER NAME[:NEEDED,...] ...
#
# FOLDER/NAME holds hooks.patch, a -p1 unified diff, and new files at their places in the tree.
# A hunk may have moved, but each of its lines must match. A patch goes in whole or not at all.
# One that does not fit is left out with those that need it, or with --strict ends the run.
# The names of those that went in are written to ompibuild-patches.txt.
#
# This is Perl with no modules, since Open MPI's build needs Perl and does not need patch.
use strict;
use warnings;

my $HOOKS = 'hooks.patch';

sub content {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "cannot read $path: $!\n";
    local $/;
    return scalar <$file>;
}

sub files_under {
    my ($folder, $above) = @_;
    opendir my $listing, "$folder/$above" or die "cannot read $folder/$above: $!\n";
    my @paths = map { "$above$_" } sort grep { !/^\.\.?$/ } readdir $listing;
    return map { -d "$folder/$_" ? files_under($folder, "$_/") : $_ } @paths;
}

# Each hunk has its file, the index of its first line, and its lines with their marks.
sub hunks_in {
    my ($path) = @_;
    my @lines = split /^/, content($path);
    my ($file, @hunks);
    while (defined(my $line = shift @lines)) {
        $file = $1 if $line =~ m{^\+\+\+ [^/\s]+/(\S+)};
        next unless $line =~ /^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
        my ($start, $old, $new, @body) = ($1, $2 // 1, $3 // 1);
        die "$path has a hunk with no file or no context\n" unless $file && $old;
        while ($old > 0 || $new > 0) {
            my $marked = shift(@lines) // '';
            $marked = " \n" if $marked eq "\n";    # editors strip an empty line's mark
            die "$path has a hunk that is cut short\n" unless $marked =~ /^[ +-]/;
            if (@lines && $lines[0] =~ /^\\/) {    # "\ No newline at end of file"
                shift @lines;
                chomp $marked;
            }
            $old-- unless $marked =~ /^\+/;
            $new-- unless $marked =~ /^-/;
            push @body, $marked;
        }
        die "$path has a hunk with a wrong count of lines\n" if $old || $new;
        push @hunks, { file => $file, start => $start - 1, body => \@body };
    }
    die "$path holds no hunk\n" unless @hunks;
    return @hunks;
}

sub side {
    my ($hunk, $marks) = @_;
    return map { substr $_, 1 } grep { /^[$marks]/ } @{ $hunk->{body} };
}

# The matching place nearest to where the hunk is expected, if one is nearest.
sub place_of {
    my ($hunk, $lines, $first, $expected) = @_;
    my @old = side($hunk, ' -');
    my $wanted = join '', @old;
    my @places = grep { $lines->[$_] eq $old[0] && join('', @$lines[ $_ .. $_ + $#old ]) eq $wanted }
        $first .. @$lines - @old;
    # Context is missing on one side only at that end of a file.
    @places = grep { $_ == 0 } @places if $hunk->{body}[0] !~ /^ /;
    @places = grep { $_ + @old == @$lines } @places if $hunk->{body}[-1] !~ /^ /;
    @places = sort { abs($a - $expected) <=> abs($b - $expected) } @places;
    return if @places > 1 && abs($places[0] - $expected) == abs($places[1] - $expected);
    return $places[0];
}

# Fills %$changed with the lines of each file that the patch touches. Returns why it cannot.
sub work_out {
    my ($folder, $changed) = @_;
    my (%done_up_to, %moved_by);
    for my $hunk (-e "$folder/$HOOKS" ? hunks_in("$folder/$HOOKS") : ()) {
        my $file = $hunk->{file};
        return "the source has no $file" unless -f $file;
        my $lines = $changed->{$file} //= [ split /^/, content($file) ];
        my $expected = $hunk->{start} + ($moved_by{$file} // 0);
        my $place = place_of($hunk, $lines, $done_up_to{$file} // 0, $expected);
        return "$file differs near line " . ($hunk->{start} + 1) unless defined $place;
        my @old = side($hunk, ' -');
        my @new = side($hunk, ' +');
        splice @$lines, $place, scalar @old, @new;
        $done_up_to{$file} = $place + @new;
        $moved_by{$file} = $place - $hunk->{start} + @new - @old;
    }
    for my $file (grep { $_ ne $HOOKS } files_under($folder, '')) {
        return "the source already has a $file" if -e $file || -l $file;
        return "the source has no folder $1" if $file =~ m{^([^/]+)/} && !-d $1;
        $changed->{$file} = [ content("$folder/$file") ];
    }
    return '';
}

sub save {
    my ($path, @lines) = @_;
    mkdir substr($path, 0, $-[0]) while $path =~ m{/}g;
    unlink $path;    # so that the other end of a link stays as it is
    open my $file, '>:raw', $path or die "cannot write $path: $!\n";
    print {$file} @lines and close $file or die "cannot write $path: $!\n";
}

my $strict = @ARGV && $ARGV[0] eq '--strict' && shift;
my $folder = shift // die "usage: $0 [--strict] FOLDER NAME[:NEEDED,...] ...\n";
my (@applied, %is_applied);
for (@ARGV) {
    my ($name, @needs) = split /[:,]/;
    my %changed;
    my ($lacking) = grep { !$is_applied{$_} } @needs;
    if (my $why = $lacking ? "it needs $lacking" : work_out("$folder/$name", \%changed)) {
        die "$name does not apply: $why\n" if $strict;
        print "left out  $name: $why\n";
        next;
    }
    my @files = sort keys %changed;
    save($_, @{ $changed{$_} }) for @files;
    print "applied   $name: @files\n";
    push @applied, $name;
    $is_applied{$name} = 1;
}
save('ompibuild-patches.txt', map { "$_\n" } @applied);
