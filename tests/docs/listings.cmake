# Sets `result`_count, and `result`_0 and so on, to the blocks of a Markdown page that are fenced as
# `language`.
function(read_listings page language result)
  file(READ ${page} rest)
  set(count 0)
  while(rest MATCHES "```${language}\n([^`]*)```(.*)")
    set(${result}_${count} "${CMAKE_MATCH_1}" PARENT_SCOPE)
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
  endwhile()
  set(${result}_count ${count} PARENT_SCOPE)
endfunction()
